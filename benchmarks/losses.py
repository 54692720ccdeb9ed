"""Poisson, absolute and quantile loss on real counts and costs, beside boosting with the same loss.

python -m benchmarks.losses [tuning | held_out]

Each figure is the default MLP's held-out loss over `HistGradientBoostingRegressor`'s, on 3 shuffled
folds. Boosting stops early, and has a model for each quantile where the MLP has one for both.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, mean_poisson_deviance
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.real_tables import Table
from benchmarks.tables import contenders
from sklearn_deepeval import fused

LEVELS = [0.05, 0.95]
OTHER_VISITS = "nvisits", "ovisits", "novisits", "emergency", "hospital"
COUNTS_AND_COSTS = {
    "tuning": [
        Table("AER", "NMES1988", "visits", False, OTHER_VISITS),
        Table("pscl", "bioChemists", "art", False),
        Table("COUNT", "azpro", "los", False),
        Table("Ecdat", "MedExp", "med", False),
        Table("mosaicData", "SaratogaHouses", "price", False),
        Table("Ecdat", "Computers", "price", False),
        Table("AER", "CPS1988", "wage", False),
    ],
    "held_out": [
        Table("AER", "DoctorVisits", "visits", False),
        Table("AER", "RecreationDemand", "trips", False),
        Table("AER", "GSS7402", "kids", False),
        Table("COUNT", "medpar", "los", False),
        Table("Ecdat", "DoctorContacts", "mdu", False),
        Table("AER", "CreditCard", "expenditure", False, ("share", "card")),
        Table("AER", "HousePrices", "price", False),
        Table("modeldata", "car_prices", "Price", False),
        Table("modeldata", "ames", "Sale_Price", False),
        Table("carData", "SLID", "wages", False),
    ],
}


def measure(model, X, y, *, one_model_for_all_levels):
    def predicted(**params):
        folds = KFold(3, shuffle=True, random_state=0)
        return cross_val_predict(clone(model).set_params(**params), X, y, cv=folds)

    if one_model_for_all_levels:
        low, high = predicted(loss="quantile", quantile=LEVELS).T
    else:
        low, high = (predicted(loss="quantile", quantile=level) for level in LEVELS)
    pinball = [mean_pinball_loss(y, q, alpha=a) for q, a in zip((low, high), LEVELS, strict=True)]
    return pd.Series(
        {
            "poisson": mean_poisson_deviance(y, predicted(loss="poisson")),
            "absolute": mean_absolute_error(y, predicted(loss="absolute_error")),
            "quantile": np.mean(pinball),
            "enclosed": np.mean((low <= y) & (y <= high)),
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="?", default="held_out", choices=COUNTS_AND_COSTS)
    rows = {}
    for table in COUNTS_AND_COSTS[parser.parse_args().tables]:
        X, y = table.load()
        models = contenders(X, classes=False)
        boosting = measure(*models["boosting"], y, one_model_for_all_levels=False)
        with fused():
            ours = measure(*models["ours"], y, one_model_for_all_levels=True)
        rows[table.name] = (ours / boosting).to_dict() | {
            "enclosed": ours["enclosed"],
            "boosting encloses": boosting["enclosed"],
            "y at its minimum": (y == y.min()).mean(),
        }
    frame = pd.DataFrame(rows).T
    frame.loc["geometric mean"] = np.exp(np.log(frame).mean())
    print(frame.round(3).to_string())


if __name__ == "__main__":
    main()

"""`partial_fit` on real tables: ten passes in 20 chunks, against one `fit`.

python -m benchmarks.streaming [tuning | reference | held_out]

The error is log loss or RMSE, over 3 shuffled folds.
"""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold
from sklearn.utils.parallel import Parallel, delayed

from benchmarks import real_tables
from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor


def errors(table, fold):
    X, y = table.load()
    train, test = list(KFold(3, shuffle=True, random_state=0).split(X))[fold]
    train = np.random.default_rng(0).permutation(train)
    kind = DropoutMLPClassifier if table.classes else DropoutMLPRegressor
    options = {"classes": np.unique(y)} if table.classes else {}

    def error(model):
        if table.classes:
            return log_loss(y.iloc[test], model.predict_proba(X.iloc[test]), labels=model.classes_)
        return root_mean_squared_error(y.iloc[test], model.predict(X.iloc[test]))

    streamed, start = kind(), time.process_time()
    for rows in np.array_split(train, 20) * 10:
        streamed.partial_fit(X.iloc[rows], y.iloc[rows], **options)
    milliseconds = 1000 * (time.process_time() - start) / 200
    return len(X), error(kind().fit(X.iloc[train], y.iloc[train])), error(streamed), milliseconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="?", default="held_out")
    tables = getattr(real_tables, parser.parse_args().tables.upper())
    measured = Parallel(-1)(delayed(errors)(table, fold) for table in tables for fold in range(3))
    frame = pd.DataFrame(
        np.reshape(measured, (len(tables), 3, -1)).mean(axis=1),
        index=[table.name for table in tables],
        columns=["rows", "fit", "partial_fit", "ms a call"],
    )
    frame["ratio"] = frame["partial_fit"] / frame["fit"]
    print(frame.to_string(float_format="{:.5g}".format))
    print(f"geometric mean of the ratios: {np.exp(np.log(frame['ratio']).mean()):.3f}")


if __name__ == "__main__":
    main()

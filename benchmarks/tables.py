"""Accuracy, calibration and time on raw tables, beside boosting and a linear model.

python -m benchmarks.tables [reference | held_out | tuning] [--peers CatBoost RealMLP]

The error is log loss or RMSE over 3 shuffled folds. Every fit has one core. `--peers` needs the
`peers` extra.
"""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks import real_tables
from sklearn_deepeval import DropoutMLPClassifier, DropoutMLPRegressor


def encoded(model):
    """The usual scikit-learn pipeline for a raw table."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(columns, model)


def contenders(X, classes, *, peers=()):
    """By name, a model and the form of X that it needs."""
    text = list(X.select_dtypes(exclude=["number", "bool"]))
    few = [name for name in text if X[name].nunique() < 255]  # Boosting takes no more.
    categories = X.drop(columns=text).join(X[few].astype("category"))
    ours = DropoutMLPClassifier if classes else DropoutMLPRegressor
    boosting = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    linear = LogisticRegression(max_iter=1000) if classes else RidgeCV(np.logspace(-3, 3, 13))
    models = {
        "boosting": (boosting(early_stopping=True, max_iter=1000, random_state=0), categories),
        "linear": (encoded(linear), X),
        "ours": (ours(), X),
        "ours x5": (ours(n_networks=5), X),
    }
    if "CatBoost" in peers:
        import catboost

        options = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
        trees = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
        models["CatBoost"] = (
            trees(cat_features=tuple(text), **options),
            X.fillna(dict.fromkeys(text, "missing")),
        )
    if "RealMLP" in peers:
        import pytabkit

        filled = X.fillna(X.median(numeric_only=True)).fillna("missing")
        options = {"n_threads": 1, "device": "cpu", "random_state": 0}
        models["RealMLP"] = (
            pytabkit.RealMLP_TD_Classifier(val_metric_name="cross_entropy", use_ls=False, **options)
            if classes
            else pytabkit.RealMLP_TD_Regressor(**options),
            filled.astype(dict.fromkeys(text, "category")),
        )
    return models


def calibration_error(probabilities, correct, n_bins=10):
    """The mean gap between confidence and accuracy, over bins of equally many rows."""
    confidence = probabilities.max(axis=1)
    bins = np.array_split(np.argsort(confidence, kind="stable"), n_bins)
    return sum(abs(confidence[b].sum() - correct[b].sum()) for b in bins) / len(correct)


def measure(model, X, y, classes, n_folds=3):
    folds = (StratifiedKFold if classes else KFold)(3, shuffle=True, random_state=0)
    errors, seconds, predicted, truth = [], [], [], []
    for train, test in list(folds.split(X, y))[:n_folds]:
        start = time.process_time()
        fitted = clone(model).fit(X.iloc[train], y.iloc[train])
        seconds.append(time.process_time() - start)
        if classes:
            predicted.append(fitted.predict_proba(X.iloc[test]))
            truth.append(fitted.classes_[predicted[-1].argmax(axis=1)] == y.iloc[test].to_numpy())
            errors.append(log_loss(y.iloc[test], predicted[-1], labels=fitted.classes_))
        else:
            errors.append(root_mean_squared_error(y.iloc[test], fitted.predict(X.iloc[test])))
    gap = calibration_error(np.vstack(predicted), np.concatenate(truth)) if classes else np.nan
    return {"error": np.mean(errors), "seconds": np.mean(seconds), "calibration": gap}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="?", default="reference")
    parser.add_argument("--peers", nargs="*", default=(), choices=["CatBoost", "RealMLP"])
    arguments = parser.parse_args()
    DropoutMLPRegressor(max_epochs=1).fit([[0], [1]], [0, 1])  # Imports.
    results = {}
    with threadpool_limits(1):
        for table in getattr(real_tables, arguments.tables.upper()):
            X, y = table.load()
            for name, (model, form) in contenders(X, table.classes, peers=arguments.peers).items():
                results[table.name, name] = measure(model, form, y, table.classes)
    frame = pd.DataFrame(results).T
    errors = frame["error"].unstack(sort=False)
    print(errors.to_string(float_format="{:.5g}".format))
    ratios = errors.div(errors["boosting"], axis=0)
    summary = {
        "error against boosting": np.exp(np.log(ratios).mean()),
        "worst against linear": errors.div(errors["linear"], axis=0).max(),
        "calibration error": frame["calibration"].unstack().mean(),
        "seconds a fit": frame["seconds"].unstack().mean(),
    }
    print(pd.DataFrame(summary).round(3).to_string())


if __name__ == "__main__":
    main()

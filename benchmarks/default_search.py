"""The default dropout search on raw tables, beside skorch and scikit-learn's MLP.

Six rates, five folds and the refit, on four fifths of each table. The winner's error is its log
loss or RMSE on the rest. The peers have the usual `ColumnTransformer`, layers (128, 128), early
stopping with a patience of 10, standardised targets, and two warm workers.
"""

import time
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import skorch
import torch
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from torch import nn

import sklearn_deepeval as de
from benchmarks import real_tables
from benchmarks.tables import encoded

RATES = [0, 0.1, 0.2, 0.3, 0.4, 0.5]
ALPHAS = [1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1]
TUNED = "concrete", "ames", "credit_data", "mlc_churn", "diamonds"
UNTOUCHED = "HousePrices", "SLID", "wa_churn", "lending_club", "k401ksubs"
CONTENDERS = "fused", "n_jobs=2", "skorch", "scikit-learn"


class AnyWidth(nn.Sequential):
    """Folds differ in their one-hot columns, so the first layer waits for its input."""

    def __init__(self, n_outputs, dropout=0.0):
        hidden = [
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(128, 128),
            nn.ReLU(),
            nn.Dropout(dropout),
        ]
        super().__init__(nn.LazyLinear(128), *hidden, nn.Linear(128, n_outputs))


def as_float32(X):
    return np.asarray(X, dtype=np.float32)


def search_of(name, n_classes):
    if name in ("fused", "n_jobs=2"):
        model = de.DropoutMLPClassifier() if n_classes else de.DropoutMLPRegressor()
        return GridSearchCV(model, {"dropout": RATES}, cv=5, n_jobs=None if name == "fused" else 2)
    if name == "skorch":
        parameter, values = "module__dropout", RATES
        model = (skorch.NeuralNetClassifier if n_classes else skorch.NeuralNetRegressor)(
            AnyWidth,
            module__n_outputs=n_classes or 1,
            criterion=nn.CrossEntropyLoss if n_classes else nn.MSELoss,
            optimizer=torch.optim.AdamW,
            lr=1e-3,
            max_epochs=200,
            iterator_train__shuffle=True,
            iterator_valid__batch_size=4096,
            callbacks=[skorch.callbacks.EarlyStopping(patience=10, load_best=True)],
            verbose=0,
        )
    else:
        parameter, values = "alpha", ALPHAS
        model = (MLPClassifier if n_classes else MLPRegressor)(
            hidden_layer_sizes=(128, 128), early_stopping=True, random_state=0
        )
    pipeline = encoded(model)
    pipeline.steps.insert(1, ("float32", FunctionTransformer(as_float32)))
    parameter = f"{pipeline.steps[-1][0]}__{parameter}"
    if not n_classes:
        scaler = make_pipeline(StandardScaler(), FunctionTransformer(as_float32))
        pipeline = TransformedTargetRegressor(pipeline, transformer=scaler, check_inverse=False)
        parameter = f"regressor__{parameter}"
    return GridSearchCV(pipeline, {parameter: values}, cv=5, n_jobs=2)


def measure(table, name, n_rows=None):
    X, y = table.load()
    y = pd.factorize(y, sort=True)[0] if table.classes else y.to_numpy(float)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, train_size=n_rows, random_state=0)
    search = search_of(name, table.classes and len(set(y)))
    y = y[:, None] if name == "skorch" and not table.classes else y
    torch.manual_seed(0)
    start = time.perf_counter()
    with fused_if(name), warnings.catch_warnings(action="ignore"):
        search.set_params(error_score="raise").fit(X, y)
    seconds = time.perf_counter() - start
    if table.classes:
        return seconds, log_loss(y_test, search.predict_proba(X_test))
    return seconds, root_mean_squared_error(y_test, search.predict(X_test))


def fused_if(name):
    return de.fused() if name == "fused" else nullcontext()


def report(names=TUNED + UNTOUCHED, contenders=CONTENDERS):
    every = real_tables.TUNING + real_tables.REFERENCE + real_tables.HELD_OUT
    tables = {table.name: table for table in every}
    for name in contenders:  # Imports and worker processes.
        measure(tables["credit_data"], name, 150)
    results = {(t, name): measure(tables[t], name) for t in names for name in contenders}
    frame = pd.DataFrame(results, index=["seconds", "error"]).T
    seconds, errors = (frame[column].unstack(sort=False) for column in frame)
    print(
        pd.concat({"seconds": seconds, "error": errors}, axis=1).to_string(
            float_format="{:.4g}".format
        )
    )
    for title, part in ("all", names), ("untouched", UNTOUCHED):
        for what, table in ("time", seconds), ("error", errors):
            ratios = table[table.index.isin(part)].div(table["fused"], axis=0)
            print(f"{title}, {what} over fused:", np.exp(np.log(ratios).mean()).round(3).to_dict())
    return frame

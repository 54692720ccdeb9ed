"""What is particular to our networks: fusion, early stopping, knobs and kinds of input."""

import numpy as np
import pandas as pd
import pytest
from joblib.parallel import get_active_backend
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_deepeval import (
    CNNClassifier,
    DropoutMLPClassifier,
    DropoutMLPRegressor,
    PolynomialSelector,
    RNNRegressor,
    compare,
    diagnose,
    evaluate,
    fused,
    plot_history,
)

SMALL = {"hidden_layer_sizes": (8,), "max_epochs": 2, "precision": "float32"}
FITS = []


class Watched(DropoutMLPClassifier):
    def fit(self, X, y, sample_weight=None, *, groups=None):
        FITS.append((self, len(X), groups, type(get_active_backend()[0])))
        return super().fit(X, y, sample_weight, groups=groups)


@pytest.fixture(autouse=True)
def forget():
    FITS.clear()


def test_a_network_inside_a_search_is_fused_and_told_of_groups_and_time(classes):
    search = GridSearchCV(
        make_pipeline(StandardScaler(), Watched(**SMALL)), {"watched__dropout": [0, 0.5]}, cv=2
    )
    evaluate(search, *classes, groups=np.arange(300) // 10, shuffle=False)
    with fused():
        backend = type(get_active_backend()[0])
    assert len(FITS) == 7
    for network, n_rows, groups, used in FITS:
        assert (len(groups), network.validation_shuffle, used) == (n_rows, False, backend)


def test_fusion_leaves_the_scores_as_they_are_without_it(quantities):
    models = {rate: DropoutMLPRegressor(dropout=rate, **SMALL) for rate in (0.0, 0.5)}
    scores = compare(models, *quantities, cv=KFold(3)).scores
    for rate, model in models.items():
        assert scores.loc[rate].to_numpy() == pytest.approx(
            cross_val_score(model, *quantities, cv=3), abs=1e-4
        )


def test_a_learning_curve_gives_each_size_the_same_number_of_updates(classes):
    diagnose(Watched(early_stopping=False, batch_size=10, **SMALL), *classes, cv=2, remedies=None)
    assert len({n_rows // 10 for _, n_rows, _, _ in FITS}) == 4
    updates = [network.n_iter_ * np.ceil(n_rows / 10) for network, n_rows, _, _ in FITS]
    assert updates == pytest.approx([30] * 8, rel=0.1)


def test_every_kind_of_remedy_runs_on_a_raw_frame(classes):
    X, y = classes
    frame = pd.DataFrame(X).add_prefix("x").mask(X > 2).assign(town=list("abc") * 100)
    network = DropoutMLPClassifier(dropout=0.2, weight_decay=0.1, **SMALL)
    result = diagnose(network, frame, y, cv=2)
    assert set(result.remedies["remedy"].str.partition(":")[0]) >= {
        "fewer features",
        "added polynomial features",
        "more regularisation",
        "less regularisation",
        "more capacity",
        "less capacity",
        "longer training",
        "BatchNorm",
    }
    assert (result.skipped, result.notes) == ({}, [])


def test_images_and_unequal_sequences_are_judged_and_told_what_is_left_out():
    rng = np.random.default_rng(0)
    images, y = rng.integers(255, size=(60, 4, 4), dtype=np.uint8), np.arange(60) % 2
    result = diagnose(CNNClassifier(channels=(4,), max_epochs=1), images, y, cv=2)
    assert result.skipped == {"fewer or polynomial features": "X is not a table of features."}
    assert "more capacity: channels=(8,)" in set(result.remedies["remedy"])
    sequences = [rng.normal(size=(3 + row % 4, 2)) for row in range(60)]
    result = evaluate(RNNRegressor(hidden_size=4, max_epochs=1), sequences, y)
    assert list(result.baselines.index) == ["dummy"]


def test_a_selector_reports_its_own_validation_error_with_groups(quantities):
    result = evaluate(PolynomialSelector(degrees=[1, 2]), *quantities, groups=np.arange(300) // 10)
    summary = result.estimator.summary()
    assert result.errors["J_cv"].item() == pytest.approx(summary["J_cv"].min())
    assert result.optimism == pytest.approx(
        2 * (result.errors["J_test"] - result.errors["J_cv"]).item()
    )


@pytest.mark.parametrize("n_networks", [1, 2])
def test_the_history_plot_marks_each_networks_best_epoch(classes, n_networks):
    network = DropoutMLPClassifier(
        hidden_layer_sizes=(8,), max_epochs=6, early_stopping=True, n_networks=n_networks
    )
    ax = plot_history(make_pipeline(StandardScaler(), network).fit(*classes))
    marks = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "o"]
    assert marks == np.atleast_1d(network.best_epoch_).tolist()
    assert np.concatenate([line.get_ydata() for line in ax.lines[1::3]]) == pytest.approx(
        network.history_["valid_loss"]
    )
    with pytest.raises(ValueError, match="after fitting"):
        plot_history(DropoutMLPClassifier())


def test_a_network_that_chooses_its_epochs_does_so_at_each_size(classes):
    network = Watched(early_stopping=False, **SMALL | {"max_epochs": "auto"})
    diagnose(network, *classes, cv=2, remedies=None)
    sizes = [(n_rows, fitted.max_epochs) for fitted, n_rows, _, _ in FITS]
    assert len({n_rows // 10 for n_rows, _ in sizes}) == 4
    assert {epochs for _, epochs in sizes} == {"auto"}

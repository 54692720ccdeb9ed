"""Choosing and tuning the optimiser."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import Callback
from torch import nn

import sklearn_deepeval as de
from tests.estimators.families import every_family, network

X, y = make_moons(160, noise=0.1, random_state=0)
OPTIMIZERS = ["muon", "sgd", torch.optim.Adam, torch.optim.Adadelta]


@every_family
@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=lambda x: getattr(x, "__name__", x))
def test_each_optimizer_learns_at_its_defaults_and_goes_on_after_saving(family, optimizer):
    model = network(
        family, optimizer=optimizer, max_epochs=60 if family == "RNN" else 20, batch_size=32
    ).fit(X, y)
    assert model.score(X, y) > 0.8
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(*(m.partial_fit(X, y).predict_proba(X) for m in (model, loaded)))


def test_an_optimizer_that_needs_a_closure_works():
    model = network("Torch", optimizer=torch.optim.LBFGS, batch_size=160, max_epochs=4)
    model.set_params(module__dropout=0.0, optimizer__line_search_fn="strong_wolfe")
    assert pickle.loads(pickle.dumps(model.fit(X, y))).partial_fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("optimizer", ["sgd", "muon"])
def test_a_search_over_momentum_stacks_and_equals_its_solo_fits(optimizer, stacks):
    model = de.DropoutMLPClassifier((8, 8), optimizer=optimizer, max_epochs=5)
    grid = {"optimizer__momentum": [0, 0.5, 0.9]}
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    with de.fused():
        together = search.fit(X, y).cv_results_["mean_test_score"]
    assert stacks == [6, 1] and len(set(together)) == 3
    assert_allclose(together, search.fit(X, y).cv_results_["mean_test_score"], atol=1e-5)
    best = search.best_estimator_
    assert best.optimizer_params == {"momentum": best.get_params()["optimizer__momentum"]}
    assert model.optimizer_params is None and clone(best).optimizer_params == best.optimizer_params


def test_an_argument_that_a_stack_lacks_is_followed_all_the_same():
    usual, amsgrad, same = (
        network("DropoutMLP", max_epochs=20, optimizer_params=params).fit(X, y).predict_proba(X)
        for params in (None, {"amsgrad": True}, {"amsgrad": False})
    )
    assert_allclose(same, usual, atol=1e-4)
    assert not np.allclose(amsgrad, usual, atol=1e-4)


def test_the_rate_may_be_given_under_torchs_name():
    assert network("DropoutMLP").set_params(optimizer__lr=0.002).fit(X, y).learning_rate_ == 0.002


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"optimizer": "adam"}, "'adamw'.*optimizer='adam'"),
        ({"optimizer__momentum": 0.9}, "optimizer='adamw'.*momentum"),
        ({"optimizer": "sgd", "optimizer__momentum": -1}, "optimizer='sgd'.*momentum"),
        ({"optimizer": "muon", "optimizer__momentun": 0.5}, "not .'momentun'"),
        ({"learning_rate": 0.1, "optimizer__lr": 0.2}, "only one of them"),
    ],
)
def test_unusable_settings_are_refused(params, message):
    with pytest.raises(ValueError, match=message):
        network("DropoutMLP").set_params(**params).fit(X, y)


def test_muon_takes_hidden_matrices_and_kernels_and_leaves_the_rest_to_adamw():
    class Groups(Callback):
        def on_train_begin(self, net, **kwargs):
            groups = {group["rule"]: group["params"] for group in net.optimizer_.param_groups}
            self.shapes_ = [tuple(weight.shape) for weight in groups["muon"]]

    def tokens(input_shape, n_outputs):
        class Tokens(nn.Embedding):
            def forward(self, x):
                return super().forward((x > 0).long())

        hidden = nn.Linear(6, 7), nn.Linear(7, 5), nn.Linear(5, n_outputs)
        return nn.Sequential(Tokens(2, 3), nn.Flatten(), *hidden)

    options = {"optimizer": "muon", "skorch_callbacks": [spy := Groups()]}
    network("CNN", convs_per_stage=2, **options).fit(X, y)
    assert spy.shapes_ == [(8, 8, 3, 3), (16, 8)]
    network("Torch", module=tokens, **options).fit(X, y)
    assert spy.shapes_ == [(5, 7)]

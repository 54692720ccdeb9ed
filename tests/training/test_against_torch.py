"""The trainers, against a plain torch loop that is given the same batches and dropout masks."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback
from torch import nn
from torch.nn import functional as F

from sklearn_deepeval.estimators._holdout import HoldoutSplitter
from sklearn_deepeval.estimators.mlp._defaults import CONSTANTS, fit_table_layers
from sklearn_deepeval.fusion import Control
from sklearn_deepeval.inputs import TableEncoding
from sklearn_deepeval.nn import MLP, Dropout, initialize, outline, seed_layers
from sklearn_deepeval.training import Examples, Job, Plan
from sklearn_deepeval.training._trainer import Trainer
from sklearn_deepeval.training.objectives import LOSSES, CrossEntropy, Multilabel
from sklearn_deepeval.training.optimizers import OptimizerSettings

LEVELS = torch.tensor([0.1, 0.7])
# The loss of each output or row, written from the textbook.
PLAIN_LOSSES = {
    "classes": lambda x, y: F.cross_entropy(x, y, reduction="none"),
    "many classes": lambda x, y: F.cross_entropy(x, y, reduction="none"),
    "smoothed": lambda x, y: -(x.log_softmax(1) * (0.7 * F.one_hot(y, 3) + 0.1)).sum(1),
    "multilabel": lambda x, y: F.binary_cross_entropy(x.sigmoid(), y, reduction="none"),
    "smoothed multilabel": lambda x, y: F.binary_cross_entropy(
        x.sigmoid(), 0.15 + 0.7 * y, reduction="none"
    ),
    "value": lambda x, y: (x - y) ** 2 / 2,
    "squared_error": lambda x, y: (x - y) ** 2 / 2,
    "absolute_error": lambda x, y: F.l1_loss(x, y, reduction="none"),
    "huber": lambda x, y: F.smooth_l1_loss(x, y, reduction="none"),
    "poisson": lambda x, y: y * (y / x.exp()).clamp(min=1e-30).log() - y + x.exp(),
    "gamma": lambda x, y: (x.exp() / y).log() + y / x.exp() - 1,
    "quantile": lambda x, y: torch.maximum(LEVELS * (y - x), (LEVELS - 1) * (y - x)),
}
assert set(LOSSES) < set(PLAIN_LOSSES)


def objective_and_y(outputs, n_rows, rng):
    smoothing = 0.3 * ("smoothed" in outputs)
    if "multilabel" in outputs:
        y = rng.integers(0, 2, (n_rows, 4))
        return Multilabel(classes=np.arange(4), label_smoothing=smoothing), y
    if outputs in ("classes", "many classes", "smoothed"):
        classes = np.arange(40 if "many" in outputs else 3)
        return CrossEntropy(classes=classes, label_smoothing=smoothing), rng.choice(classes, n_rows)
    y = rng.lognormal(size=n_rows if outputs in ("value", "quantile") else (n_rows, 2))
    y = y.round() if outputs == "poisson" else y
    options = {"quantile": [0.1, 0.7]} if outputs == "quantile" else {}
    return LOSSES.get(outputs, LOSSES["squared_error"]).fit(y, np.ones(n_rows), **options), y


def make_job(
    n_rows=50, seed=0, outputs="classes", dropout=0.2, rate=0.01, optimizer="adamw", **blueprint
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 40)).astype(np.float32)
    objective, y = objective_and_y(outputs, n_rows, rng)
    settings = OptimizerSettings(optimizer, rate, 0.1, blueprint.pop("params", {}))
    blueprint = {
        "n_inputs": 40,
        "n_outputs": objective.n_outputs,
        "hidden_layer_sizes": [48, 32],
        "dropout": [dropout] * 2,
        "activation": "relu",
        "batch_norm": False,
        **CONSTANTS,
        **blueprint,
    }
    weights = rng.uniform(0.2, 1, n_rows).astype(np.float32)
    if "embedded_sizes" in blueprint:
        X = X.clip(-2.5, 2.5)
        X[:, -2:] = rng.integers(0, blueprint["embedded_sizes"], (n_rows, 2))
    job = Job(
        initialize(outline(MLP, blueprint), seed),
        objective,
        Examples(X, objective.encode(y), weights, np.arange(n_rows)),
        None,
        Plan(3, 16, settings, patience=None, seed=seed),
        row_cost=1e4,
        architecture="shared",
    )
    numbers = X[:, : 40 - len(blueprint.get("embedded_sizes", ()))]
    encoder = TableEncoding.fit(numbers, np.arange(n_rows), None)
    encoder = replace(encoder, extremes=encoder.extremes.clip(-5, 5))
    fit_table_layers(job, encoder, HoldoutSplitter(None, None, shuffle=True, seed=0))
    if blueprint.get("linear_path"):
        job.module[-1].gain.fill_(rng.uniform(0.3, 1))
    return job


class PlainMuon(torch.optim.Optimizer):
    """Muon through the singular values, on which Newton-Schulz iteration acts one by one."""

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        (weight,), beta = group["params"], group["momentum"]
        momentum = self.state["sum"] = beta * self.state.get("sum", 0) + weight.grad.double()
        u, s, vt = torch.linalg.svd(weight.grad + beta * momentum, full_matrices=False)
        s = s / s.norm()
        for _ in range(5):
            s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
        weight -= group["lr"] * (0.1 * weight + 0.2 * max(weight.shape) ** 0.5 * (u * s) @ vt)


def plain_optimizers(module, settings):
    momentum = settings.params.get("momentum", 0.9)
    if settings.kind == "sgd":
        return [torch.optim.SGD(module.parameters(), momentum=momentum, weight_decay=0.1)]
    if not isinstance(settings.kind, str):
        return [settings.kind(module.parameters(), weight_decay=0.1)]
    hidden = [x.weight for x in module if isinstance(x, nn.Linear)][1:-1]
    hidden = hidden if settings.kind == "muon" else []
    rest = [x for x in module.parameters() if all(x is not own for own in hidden)]
    return [
        torch.optim.AdamW(rest, betas=(0.9, 0.95), weight_decay=0.1),
        *(PlainMuon([weight], {"momentum": momentum}) for weight in hidden),
    ]


def plain_loop(job, outputs="classes"):
    module, plan, examples = copy.deepcopy(job.module), job.plan, job.train
    seed_layers(module, plan.seed, batch_rows=16)
    X, y, weights = map(torch.tensor, (examples.inputs, examples.targets, examples.weights))
    optimizers = plain_optimizers(module, plan.optimizer)
    # Twelve steps: two to warm up, and ten that fall towards zero.
    rates = iter([1 / 2, 1, *np.arange(10, 0, -1) / 11])
    shuffler, curve = np.random.default_rng(plan.seed), []
    for _ in range(3):
        losses = []
        for rows in np.array_split(shuffler.permutation(len(X)), 4):
            by_row = PLAIN_LOSSES[outputs](module(X[rows]), y[rows]).reshape(len(rows), -1).mean(1)
            loss = (by_row * weights[rows] / weights.mean()).mean()
            module.zero_grad()
            loss.backward()
            rate = plan.optimizer.learning_rate * next(rates)
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = rate
                optimizer.step()
            losses.append(loss.item())
        curve.append(np.mean(losses))
    return module.eval(), curve


def assert_trained_alike(job, trained, expected, tolerance=1e-3):
    module, curve = expected
    losses = [row["train_loss"] for row in trained.history]
    np.testing.assert_allclose(losses, curve, rtol=tolerance)
    X = torch.tensor(job.train.inputs)
    torch.testing.assert_close(trained.module(X), module(X), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    "options",
    [
        *({"outputs": outputs} for outputs in PLAIN_LOSSES),
        {"optimizer": "sgd"},
        {"optimizer": "muon", "outputs": "poisson"},
        {"optimizer": "muon", "hidden_layer_sizes": [8, 24], "column_scale": True},
        {"outputs": "value", "activation": "tanh"},
        {"outputs": "squared_error", "batch_norm": True},
        {"batch_norm": "input", "activation": "gelu"},
        {"hidden_layer_sizes": [1, 3]},
        {"column_scale": True, "outputs": "value"},
        {
            "embedded_sizes": [5, 9],
            "ramped_columns": [0, 7],
            "n_ramps": 4,
            "column_scale": True,
            "linear_path": True,
            "clip": 1.0,
            "softness": 2.0,
        },
        {"embedded_sizes": [5, 9], "column_scale": True, "batch_norm": "input"},
        {"linear_path": True, "clip": 3.0, "softness": 0.5, "outputs": "value"},
    ],
    ids=str,
)
def test_each_member_of_a_mixed_stack_equals_a_plain_loop(options):
    jobs = [
        make_job(50, 0, dropout=0.2, **options),
        make_job(53, 0, dropout=0.5, **options),
        make_job(49, 1, dropout=0.0, **options),
        make_job(64, 2, dropout=0.1, rate=0.003, **options),
    ]
    if "optimizer" in options:
        jobs.append(make_job(50, 3, params={"momentum": 0.5}, **options))
    assert len({job.key for job in jobs}) == 1
    expected = [plain_loop(job, options.get("outputs", "classes")) for job in jobs]
    for triple in zip(jobs, Job.train_stack(jobs, Control()), expected, strict=True):
        assert_trained_alike(*triple)


@pytest.mark.parametrize("callbacks", [[], [Callback()]], ids=["stack", "autograd"])
@pytest.mark.parametrize("bfloat16", [False, True])
def test_one_network_equals_a_plain_loop(callbacks, bfloat16):
    job = make_job(dropout=0.0 if bfloat16 else 0.2, rate=0.003)
    job = replace(
        job,
        callbacks=callbacks,
        plan=replace(job.plan, precision="bfloat16" if bfloat16 else "float32"),
    )
    expected = plain_loop(job)
    (trained,) = Job.train_stack([job], Control())
    assert_trained_alike(job, trained, expected, 0.03 if bfloat16 else 1e-4)
    assert {parameter.dtype for parameter in trained.module.parameters()} == {torch.float32}


@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "muon", torch.optim.RMSprop], ids=str)
@pytest.mark.parametrize("outputs", PLAIN_LOSSES)
def test_the_plain_net_equals_a_plain_loop_for_each_loss_and_optimizer(outputs, optimizer):
    job = replace(make_job(outputs=outputs, optimizer=optimizer, rate=0.003), architecture=None)
    expected = plain_loop(job, outputs)
    assert_trained_alike(job, *Job.train_stack([job], Control()), expected)


def test_muon_on_a_kernel_equals_torchs_muon_on_its_matrix():
    kernel = torch.randn(6, 4, 3, 3, generator=torch.Generator().manual_seed(0))
    ours = nn.Parameter(kernel.to(memory_format=torch.channels_last, copy=True))
    theirs = nn.Parameter(kernel.flatten(1).clone())
    optimizers = {
        ours: OptimizerSettings("muon", 0.1, 0.2).build([("weight", ours)], {"weight"}),
        theirs: torch.optim.Muon([theirs], 0.1, 0.2, 0.9, adjust_lr_fn="match_rms_adamw"),
    }
    for _ in range(3):
        for weight, optimizer in optimizers.items():
            optimizer.zero_grad()
            weight.sin().sum().backward()
            optimizer.step()
    assert (ours - kernel).abs().mean() > 0.05
    torch.testing.assert_close(ours.flatten(1), theirs, atol=0.005, rtol=0)  # Theirs is bfloat16.


@pytest.mark.parametrize("architecture", ["shared", None], ids=["stack", "plain"])
@pytest.mark.parametrize("optimizer", ["adamw", "sgd", "muon"])
def test_the_nets_module_criterion_and_optimizer_do_the_training(
    architecture, optimizer, monkeypatch
):
    calls, losses, optimizers, initialize_net = [], [], [], Trainer.initialize

    def spy(net):
        initialize_net(net)
        net.module_.register_forward_hook(lambda *_: calls.append("module"))
        net.criterion_.register_forward_hook(lambda *_: calls.append("criterion"))
        net.criterion_.register_forward_hook(lambda _, given, loss: losses.append(loss.item()))
        for group in net.optimizer_.param_groups:
            group["lr"] = 0.0
        optimizers.append(net.optimizer_)

    monkeypatch.setattr(Trainer, "initialize", spy)
    job = replace(make_job(optimizer=optimizer), architecture=architecture)
    before = copy.deepcopy(job.module.state_dict())
    (trained,) = Job.train_stack([job], Control())
    assert calls[:24] == ["module", "criterion"] * 12
    moments = [x for state in optimizers[0].state.values() for x in state.values() if x.ndim]
    assert moments
    assert all(x.any() for x in moments)
    assert trained.history[0]["train_loss"] == pytest.approx(np.mean(losses[:4]))
    torch.testing.assert_close(trained.module.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_is_inverted_and_off_at_prediction(rate, dtype):
    layer, x = Dropout(rate), torch.ones(500, 400, dtype=dtype)
    dropped = layer(x)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=0.005)
    assert (dropped == 0).double().mean() == pytest.approx(rate, abs=0.005)
    assert not torch.equal(layer(x), dropped)
    assert torch.equal(layer.eval()(x), x)


def test_batches_cover_the_rows_evenly_and_never_hold_one_row():
    for batch_size in 2, 3, 16, 100:
        plan = Plan(1, batch_size, OptimizerSettings("adamw", 0.1, 0), patience=None, seed=0)
        for n_rows in range(2, 400):
            n_batches, width = plan.batches(n_rows)
            assert n_batches * width >= n_rows >= 2 * n_batches
            assert width <= max(batch_size, 3)

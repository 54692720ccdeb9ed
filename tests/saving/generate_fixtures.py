"""Write the fixtures of a saved format, with the release that defined the format.

    git archive COMMIT sklearn_deepeval | tar -x -C RELEASE_DIRECTORY
    PYTHONPATH=RELEASE_DIRECTORY:. python -P tests/saving/generate_fixtures.py FORMAT

Format 1 is commit ab09624 and format 2 is commit 19d3cf7. Both need Python 3.11, scikit-learn 1.9
and torch 2.13. No fixture holds a fitted tree, which scikit-learn cannot load across versions.
"""

import lzma
import pickle
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import sklearn
import torch
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from skorch.callbacks import Checkpoint, GradientNormClipping, LoadInitState

import sklearn_deepeval as de
from tests.saving import user_code
from tests.saving.snapshots import restore_input, take_snapshot

DIRECTORY = Path(__file__).parent
ROW_COUNT, SAMPLE_COUNT = 200, 20

rng = np.random.default_rng(0)
NUMBERS = rng.normal(size=(ROW_COUNT, 3))
VALUES = 2 * NUMBERS[:, 0] + NUMBERS[:, 1] ** 2 + 0.3 * rng.normal(size=ROW_COUNT)
COUNTS = np.round(np.exp(VALUES / 4)) + 1
LABELS = np.array(["low", "middle", "high"])[np.digitize(VALUES, [0, 2])]
GROUPS = np.arange(ROW_COUNT) // 5
IMAGES = rng.integers(256, size=(ROW_COUNT, 9, 12, 3), dtype=np.uint8)
SEQUENCES = rng.normal(size=(ROW_COUNT, 7, 2))
WORDS = [f"word{index}" for index in range(12)]
TABLE = {
    "number": NUMBERS[:, 0].tolist(),
    "long_tail": np.exp(3 * NUMBERS[:, 1]).tolist(),
    "missing": np.where(NUMBERS[:, 2] > 1, np.nan, NUMBERS[:, 2]).tolist(),
    "category": rng.choice(["red", "green", "blue"], ROW_COUNT).tolist(),
    "embedded": [f"town {chr(65 + index % 20)}{index % 40 // 20}x" for index in range(ROW_COUNT)],
    "price": [f"${value:,}" for value in rng.integers(500, 5000, ROW_COUNT)],
    "percent": [f"{value}%" for value in rng.integers(1, 100, ROW_COUNT)],
    "date": rng.integers(18_000, 19_000, ROW_COUNT).astype("datetime64[D]").astype(str).tolist(),
    "time": [f"2021-03-{day:02}T{day % 24:02}:30:00+01:00" for day in rng.integers(1, 29, 200)],
    "text": [" ".join(rng.choice(WORDS, 6)) for _ in range(ROW_COUNT)],
    "constant": [1.0] * ROW_COUNT,
}


def take_sample(X):
    if isinstance(X, dict):
        return {name: column[:SAMPLE_COUNT] for name, column in X.items()}
    return X[:SAMPLE_COUNT]


def create_fixture(saved, X=None, **extras):
    X = None if X is None else take_sample(X)
    pickled = pickle.dumps(saved)
    snapshot = take_snapshot(pickle.loads(pickled), restore_input(X))
    return {"pickled": pickled, "X": X, "snapshot": snapshot, **extras}


def fit_fixture(model, X, y, **fit_params):
    return create_fixture(model.fit(restore_input(X), y, **fit_params), X)


def create_mlp(task="Regressor", **params):
    defaults = {"hidden_layer_sizes": (4, 4), "max_epochs": 3}
    return getattr(de, f"DropoutMLP{task}")(**defaults | params)


def generate_networks():
    families = {
        "DropoutMLP": ({"hidden_layer_sizes": (4,)}, TABLE),
        "CNN": ({"channels": (2, 4), "hidden_layer_sizes": (4,), "augment": "flip"}, IMAGES),
        "ResNet": ({"depth": 8, "width": 2, "stochastic_depth": 0.2, "dropout": 0.1}, IMAGES),
        "DenseNet": ({"depth": 10, "growth_rate": 2, "dropout": 0.1}, IMAGES),
        "RNN": ({"hidden_size": 3, "bidirectional": True}, SEQUENCES),
        "Torch": ({"module": user_code.build_perceptron}, TABLE),
    }
    for family, (params, X) in families.items():
        for task, y in {"Classifier": LABELS, "Regressor": VALUES}.items():
            model = getattr(de, family + task)(max_epochs=2, **params)
            yield family + task, fit_fixture(model, X, y)

    ragged = [sequence[: 2 + index % 6] for index, sequence in enumerate(SEQUENCES)]
    perceptron = user_code.build_perceptron
    variants = {
        "mlp_ensemble": (create_mlp(n_networks=2, batch_norm=True), NUMBERS),
        "mlp_textbook": (create_mlp(numeric_embedding=None, batch_norm="input"), NUMBERS),
        "mlp_pixels": (create_mlp("Classifier"), IMAGES[:, :6, :6, 0].reshape(ROW_COUNT, -1)),
        "mlp_callbacks": (create_mlp(skorch_callbacks=[GradientNormClipping(1)]), NUMBERS),
        "mlp_optimizer_class": (create_mlp(optimizer=torch.optim.RMSprop), NUMBERS),
        "cnn_resized": (de.CNNRegressor(2, image_size=6, batch_norm=False), IMAGES),
        "resnet_bottleneck": (de.ResNetRegressor(11, width=2, block="bottleneck"), IMAGES),
        "resnet_imagenet": (de.ResNetRegressor(18, width=1, image_size=32), IMAGES),
        "lstm_ragged": (de.RNNRegressor("lstm", hidden_size=3, dropout=0.1), ragged),
        "gru_channels_first": (de.RNNRegressor(hidden_size=3, channels_last=False), SEQUENCES),
        "torch_array": (de.TorchRegressor(perceptron, module_params={"width": 3}), SEQUENCES),
        "torch_unscaled": (de.TorchRegressor(perceptron, scale=False), NUMBERS),
        "torch_images": (de.TorchRegressor(perceptron, image_size=4, augment="shift"), IMAGES),
    }
    for name, (model, X) in variants.items():
        y = LABELS if sklearn.base.is_classifier(model) else VALUES
        yield name, fit_fixture(model.set_params(max_epochs=2), X, y)
    positive = NUMBERS.clip(min=0)
    yield (
        "mlp_sparse",
        create_fixture(create_mlp().fit(sparse.csr_array(positive), VALUES), positive),
    )
    yield "unfitted", create_fixture(de.CNNRegressor(dropout=0.25))
    with sklearn.config_context(enable_metadata_routing=True):
        model = create_mlp().set_fit_request(sample_weight="weights")
    yield "metadata_request", fit_fixture(model, NUMBERS, VALUES)


def generate_losses():
    for loss in "squared_error", "absolute_error", "huber", "poisson", "gamma", "quantile":
        yield f"loss_{loss}", fit_fixture(create_mlp(loss=loss), NUMBERS, COUNTS)
    two_targets = np.c_[VALUES, COUNTS]
    variants = {
        "quantiles": (create_mlp(loss="quantile", quantile=(0.9, 0.1)), two_targets),
        "regression_criterion": (create_mlp(loss=torch.nn.L1Loss()), VALUES),
        "class_criterion": (create_mlp("Classifier", loss=torch.nn.MultiMarginLoss), LABELS),
        "label_smoothing": (create_mlp("Classifier", label_smoothing=0.1), LABELS),
        "multilabel": (create_mlp("Classifier"), (NUMBERS > 0).astype(int)),
    }
    for name, (model, y) in variants.items():
        yield f"loss_{name}", fit_fixture(model, NUMBERS, y)


def generate_continued_training():
    """Each fixture also has the predictions after more full-batch steps without dropout.

    Those depend on the saved optimizer state, but not on any random number generator.
    """
    common = {"batch_size": ROW_COUNT, "early_stopping": False, "max_epochs": 5, "dropout": 0}
    models = {x: (create_mlp(optimizer=x, **common), NUMBERS) for x in ("adamw", "muon", "sgd")}
    models["cnn"] = de.CNNRegressor(2, hidden_layer_sizes=4, **common), IMAGES
    models["gru"] = de.RNNRegressor(hidden_size=3, **common), SEQUENCES
    for name, (model, X) in models.items():
        model.set_params(warm_start=True, learning_rate=0.02).fit(X, VALUES).fit(X, VALUES)
        fixture = create_fixture(model, X, method="fit", y=VALUES[:SAMPLE_COUNT])
        yield f"warm_start_{name}", fixture
    model = create_mlp(learning_rate=0.02, **common)
    for _ in range(30):
        model.partial_fit(NUMBERS, VALUES)
    fixture = create_fixture(model, NUMBERS, method="partial_fit", y=VALUES[:SAMPLE_COUNT])
    yield "partial_fit", fixture


def add_continued_predictions(fixture):
    model = pickle.loads(fixture["pickled"]).set_params(learning_rate=0.05)
    getattr(model, fixture["method"])(fixture["X"], fixture["y"])
    return fixture | {"continued_predictions": model.predict(fixture["X"])}


def generate_pretrained():
    """ResNet-18 with periodic weights, so that its 45 MB compress to a few kilobytes."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file, save_file

    tensors = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    period = rng.normal(size=101).astype(np.float32)
    for name, tensor in tensors.items():
        if tensor.ndim > 1:
            scale = tensor[0].numel() ** -0.5
            tensors[name] = torch.from_numpy(scale * np.resize(period, tuple(tensor.shape)))
        elif tensor.ndim:
            tensor.fill_(name.endswith(("weight", "running_var")))
    with TemporaryDirectory() as directory:
        save_file(tensors, Path(directory, "resnet18.safetensors"))
        with chdir(directory):
            params = {"pretrained": "resnet18.safetensors", "image_size": 32}
            yield "ImageEmbedder", fit_fixture(de.ImageEmbedder(**params), IMAGES, None)
            model = de.ResNetClassifier(18, max_epochs=2, **params)
            yield "resnet_pretrained", fit_fixture(model, IMAGES, LABELS)


def generate_other_estimators():
    yield "TableEncoder", fit_fixture(de.TableEncoder(), TABLE, VALUES)
    selectors = {
        "least_squares": (de.PolynomialSelector(degrees=[1, 2, 3]), VALUES),
        "ridge": (de.PolynomialSelector(degrees=[1, 2], alphas=[0, 1]), VALUES),
        "classifier": (de.PolynomialSelector(GaussianNB(), degrees=[1, 2]), LABELS),
    }
    for name, (selector, y) in selectors.items():
        yield f"polynomial_{name}", fit_fixture(selector, NUMBERS, y)
    search = GridSearchCV(create_mlp(), {"dropout": [0, 0.5]}, cv=2)
    search.set_params(refit=de.one_standard_error("dropout"))
    yield "network_search", fit_fixture(search, NUMBERS, VALUES)


def generate_results():
    table, grid = restore_input(TABLE), {"alpha": [1, 99]}
    quantile_mlp = create_mlp(loss="quantile", quantile=0.8)
    scoring = {"scoring": user_code.score_two_metrics, "refit": "r2"}
    swapping = GridSearchCV(Pipeline([("model", Ridge())]), {"model": [Ridge(), Ridge(99)]})
    unrouted = GridSearchCV(Ridge(), grid, cv=user_code.UnroutedGroupSplitter())
    weights = 1 + GROUPS % 3
    evaluations = {
        "classifier": de.evaluate(create_mlp("Classifier"), table, LABELS),
        "quantile": de.evaluate(
            quantile_mlp, NUMBERS, VALUES, scoring=quantile_mlp.default_scoring()
        ),
        "images": de.evaluate(de.CNNRegressor(2, max_epochs=1), IMAGES[:, :5, :5], VALUES),
        "weighted_folds": de.evaluate(Ridge(), NUMBERS, VALUES, cv=3, sample_weight=weights),
        "time": de.evaluate(Ridge(), NUMBERS, VALUES, time=GROUPS, scoring=["r2", "neg_max_error"]),
        "dict_scorer": de.evaluate(GridSearchCV(Ridge(), grid, **scoring), NUMBERS, VALUES),
        "swapped_steps": de.evaluate(
            swapping, NUMBERS, VALUES, groups=GROUPS, sample_weight=weights
        ),
        "unrouted_splitter": de.evaluate(unrouted, NUMBERS, VALUES, groups=GROUPS),
    }
    for name, evaluation in evaluations.items():
        yield f"evaluation_{name}", create_fixture(evaluation)
    repr(evaluations["classifier"]), evaluations["classifier"].predictions
    yield "evaluation_cached_properties", create_fixture(evaluations["classifier"])

    candidates = {"ridge": Ridge(), "neighbors": KNeighborsRegressor()}
    yield "comparison", create_fixture(de.compare(candidates, NUMBERS, VALUES, rope=0.01))
    diagnosis = de.diagnose(Ridge(), NUMBERS, VALUES)
    yield "diagnosis", create_fixture(diagnosis)
    for index, remedy in enumerate(diagnosis.remedies["estimator"]):
        if isinstance(remedy, Pipeline):
            yield f"remedy_{index}", fit_fixture(remedy, NUMBERS, VALUES)
    yield "bias_variance", create_fixture(de.bias_variance(Ridge(), NUMBERS, VALUES, n_rounds=5))
    yield "knob", create_fixture(de.Knob("Ridge", "alpha", "more regularisation", [10, 100]))
    test_set = de.SealedTestSet(NUMBERS, VALUES, groups=GROUPS, sample_weight=weights)
    model = create_mlp().fit(NUMBERS, VALUES)
    yield "score", create_fixture(test_set.score(model))
    yield "sealed_test_set", create_fixture(test_set)


def generate_training_artifacts():
    """A pickled `module_`, and the checkpoint files of a fit."""
    model = create_mlp().fit(restore_input(TABLE), VALUES)
    encoded = model.encode(restore_input(take_sample(TABLE)))
    outputs = model.module_(torch.from_numpy(encoded)).detach().numpy()
    yield "module", create_fixture(model.module_, encoded=encoded, outputs=outputs)
    with TemporaryDirectory() as directory, chdir(directory):
        checkpoint = Checkpoint(monitor=None)
        model = create_mlp(skorch_callbacks=[checkpoint, LoadInitState(checkpoint)])
        unfitted = sklearn.clone(model)
        model.fit(NUMBERS, VALUES)
        files = {path.name: path.read_bytes() for path in Path().iterdir()}
    extras = {"files": files, "data": (NUMBERS, VALUES)}
    yield "checkpoint", create_fixture(unfitted, **extras)


def write_format_2():
    continued = {name: add_continued_predictions(x) for name, x in generate_continued_training()}
    generators = (
        generate_networks,
        generate_losses,
        generate_pretrained,
        generate_other_estimators,
        generate_results,
        generate_training_artifacts,
    )
    fixtures = {name: fixture for generate in generators for name, fixture in generate()}
    output_directory = DIRECTORY / "format_2"
    output_directory.mkdir(exist_ok=True)
    for name, fixture in (fixtures | continued).items():
        (output_directory / f"{name}.pkl.xz").write_bytes(lzma.compress(pickle.dumps(fixture)))


def write_format_1():
    """Replace the diagnosis and its remedy in the bundle. The other entries stay unchanged."""
    path = DIRECTORY / "format_1_bundle.pkl"
    bundle = pickle.loads(path.read_bytes())
    diagnosis = de.diagnose(Ridge(), NUMBERS, VALUES)
    pipelines = [x for x in diagnosis.remedies["estimator"] if isinstance(x, Pipeline)]
    remedy = next(x for x in pipelines if "quadraticfeatures" in x.named_steps).fit(NUMBERS, VALUES)
    sample = take_sample(NUMBERS)
    bundle["diagnosis"] = pickle.dumps(diagnosis), None, ("verdict", diagnosis.verdict)
    bundle["remedy"] = pickle.dumps(remedy), sample, remedy.predict(sample)
    path.write_bytes(pickle.dumps(bundle))


if __name__ == "__main__":
    {"1": write_format_1, "2": write_format_2}[sys.argv[1]]()

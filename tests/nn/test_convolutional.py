"""The image architectures, against published figures and networks written in plain torch."""

import numpy as np
import pytest
import torch
from torch import nn

import sklearn_deepeval as de
from benchmarks import plain_networks
from sklearn_deepeval.nn import DenseNet, ResNet, initialize, outline, seed_layers
from sklearn_deepeval.nn._augment import Augment
from sklearn_deepeval.nn._densenet import DenseLayer
from sklearn_deepeval.nn._resnet import BasicBlock, Block
from sklearn_deepeval.training import torch_threads

CIFAR = {"largest_map": 56, "input_shape": [3, 32, 32], "n_outputs": 10, "augment": []}
IMAGES = np.random.default_rng(0).normal(size=(10, 28, 28))


def fitted(estimator, X=IMAGES):
    return estimator.set_params(max_epochs=1, precision="float32").fit(X, np.arange(10))


def layers_of(module, kind):
    return [layer for layer in module.modules() if isinstance(layer, kind)]


@pytest.mark.parametrize(
    ("estimator", "count"),
    [
        (de.ResNetClassifier(), 272_474),
        (de.ResNetClassifier(32), 466_906),
        (de.ResNetClassifier(56), 855_770),
        (de.ResNetClassifier(110), 1_730_714),
        (de.ResNetClassifier(164, block="bottleneck"), 1_703_258),
        (de.ResNetClassifier(1001, block="bottleneck"), 10_327_706),
        (de.DenseNetClassifier(40, bottleneck=False, compression=1), 1_019_722),
        (de.DenseNetClassifier(100), 769_162),
    ],
    ids=str,
)
def test_parameter_counts_are_the_published_ones(estimator, count):
    module = outline(type(estimator)._architecture, CIFAR | estimator._layers())
    assert sum(weight.numel() for weight in module.parameters()) == count


def test_the_count_is_reported_by_a_fit():
    X = np.random.default_rng(0).normal(size=(10, 32, 32, 3))
    assert fitted(de.ResNetClassifier(), X).n_parameters_ == 272_474


def test_lenet_has_its_layers():
    lenet = de.CNNClassifier(
        (6, 16),
        convs_per_stage=1,
        kernel_size=5,
        padding="valid",
        activation="sigmoid",
        hidden_layer_sizes=(120, 84),
    )
    module = fitted(lenet).module_
    stage = [nn.Conv2d, nn.BatchNorm2d, nn.Sigmoid, nn.MaxPool2d]
    hidden = [nn.Linear, nn.BatchNorm1d, nn.Sigmoid]
    kinds = [*stage, *stage, nn.Flatten, *hidden, *hidden, nn.Linear]
    assert all(isinstance(layer, kind) for layer, kind in zip(module, kinds, strict=True))
    shapes = [tuple(layer.weight.shape) for layer in layers_of(module, nn.Conv2d | nn.Linear)]
    assert shapes == [(6, 1, 5, 5), (16, 6, 5, 5), (120, 256), (84, 120), (10, 84)]
    assert module[:4](torch.zeros(1, 1, 28, 28)).shape == (1, 6, 12, 12)


@pytest.mark.parametrize(
    ("estimator", "plain"),
    [
        (de.CNNClassifier(), plain_networks.cnn),
        (de.ResNetClassifier(), plain_networks.resnet20),
        (de.DenseNetClassifier(), plain_networks.densenet40),
    ],
    ids=["CNN", "ResNet", "DenseNet"],
)
def test_defaults_compute_what_the_plain_networks_do(estimator, plain):
    model, plain = fitted(estimator), plain().eval()
    weights = model.module_.state_dict().values()
    plain.load_state_dict(dict(zip(plain.state_dict(), weights, strict=True)))
    expected = plain(torch.from_numpy(model.encode(IMAGES)).contiguous()).log_softmax(1)
    np.testing.assert_allclose(model.predict_log_proba(IMAGES), expected.detach(), atol=1e-3)


@pytest.mark.parametrize("block", ["basic", "bottleneck"])
@pytest.mark.parametrize("residual", [True, False])
def test_only_shortcuts_carry_a_signal_past_a_dead_branch(block, residual):
    blueprint = CIFAR | de.ResNetClassifier(block=block, residual=residual, width=4)._layers()
    module = initialize(outline(ResNet, blueprint), 0).eval()
    with torch.no_grad():
        layers_of(layers_of(module, Block)[1], nn.Conv2d)[0].weight.zero_()
        first, second = module(torch.randn(2, 3, 32, 32, generator=torch.Generator()))
    assert torch.allclose(first, second, atol=1e-7) != residual


def test_stochastic_depth_keeps_blocks_by_the_linear_rule_and_is_unbiased():
    blueprint = CIFAR | de.ResNetClassifier(stochastic_depth=0.6)._layers()
    survivals = [block.survival for block in layers_of(outline(ResNet, blueprint), Block)]
    assert survivals == pytest.approx(1 - np.arange(1, 10) / 9 * 0.6)

    block = BasicBlock(1, 1, 1, survival=0.4, residual=True)
    block.branch = nn.Sequential(nn.Tanh())
    x = torch.ones(1)
    outputs = torch.cat([block(x) for _ in range(3000)])
    assert (outputs == 1).float().mean() == pytest.approx(0.6, abs=0.03)
    assert outputs.mean() == pytest.approx(block.eval()(x).item(), abs=0.05)


def test_a_dense_block_of_five_layers_has_fifteen_connections():
    blueprint = CIFAR | de.DenseNetClassifier(19, bottleneck=False, growth_rate=16)._layers()
    first_block = layers_of(outline(DenseNet, blueprint), DenseLayer)[:5]
    assert sum(layers_of(layer, nn.Conv2d)[0].in_channels // 16 for layer in first_block) == 15


def test_checkpointing_gives_the_same_model_and_keeps_fewer_activations():
    kept, probabilities = [], []
    for efficient in False, True:
        model = de.DenseNetClassifier(22, growth_rate=4, dropout=0.2, memory_efficient=efficient)
        probabilities.append(fitted(model).predict_proba(IMAGES))
        sizes = {}

        def note(x, sizes=sizes):
            sizes[x.data_ptr()] = x.numel()
            return x

        with torch.autograd.graph.saved_tensors_hooks(note, lambda x: x):
            model.module_.train()(torch.from_numpy(model.encode(IMAGES)))
        kept.append(sum(sizes.values()))
    np.testing.assert_allclose(*probabilities, atol=1e-4)
    assert kept[1] < kept[0] / 2


@pytest.mark.parametrize(
    ("kinds", "n_variants"), [(["shift"], 15), (["flip"], 2), (["vertical_flip", "flip"], 4)]
)
def test_augmentation_makes_each_allowed_change_and_no_other(kinds, n_variants):
    image = np.arange(2 * 24 * 5, dtype=np.float32).reshape(2, 24, 5)
    padded = np.pad(image, [(0, 0), (2, 2), (1, 1)], mode="edge")
    allowed = [padded[:, i : i + 24, j : j + 5] for i in range(5) for j in range(3)]
    if "flip" in kinds:
        allowed = [image, image[..., ::-1], image[:, ::-1], image[:, ::-1, ::-1]][:n_variants]
    layer, batch = Augment(kinds), torch.from_numpy(image).expand(300, -1, -1, -1)
    seed_layers(layer, 0)
    assert {x.tobytes() for x in layer(batch).numpy()} == {x.tobytes() for x in allowed}
    assert layer.eval()(batch) is batch


@pytest.mark.parametrize("sides", [(1, 1), (38, 1), (1, 38), (4, 2), (120, 3)])
def test_thin_images_get_the_right_gradient_in_bfloat16_on_two_threads(sides):
    blueprint = CIFAR | {"input_shape": [3, *sides]} | de.ResNetClassifier(8)._layers()
    module = initialize(outline(ResNet, blueprint), 0).eval()
    x = torch.randn(4, 3, *sides, generator=torch.Generator().manual_seed(0))
    weights = [layer.weight for layer in layers_of(module, nn.Conv2d)]
    with torch_threads(2), torch.autocast("cpu"):
        gradients = torch.autograd.grad(module(x).sum(), weights)
    exact = torch.autograd.grad(module.double()(x.double()).sum(), weights)
    for ours, expected in zip(gradients, exact, strict=True):
        assert (ours - expected).norm() < 0.3 * expected.norm()


def test_a_training_step_of_densenet_is_the_plain_networks():
    ours, plain = fitted(de.DenseNetClassifier()).module_, plain_networks.densenet40().double()
    plain.load_state_dict(dict(zip(plain.state_dict(), ours.state_dict().values(), strict=True)))
    for module in ours.double().train(), plain:
        module(torch.from_numpy(IMAGES[:3, None, :8, :8])).square().sum().backward()
    for weight, twin in zip(ours.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(weight.grad, twin.grad)
    for buffer, twin in zip(ours.buffers(), plain.buffers(), strict=True):
        torch.testing.assert_close(buffer, twin)

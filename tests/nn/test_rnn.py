"""The recurrent architecture, against torch's own layers on packed sequences."""

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence, pad_sequence

from sklearn_deepeval.nn import RNN, initialize, outline
from sklearn_deepeval.nn._gru import GRU


def rnn(cell="gru", bidirectional=False, dropout=0.0):
    sizes = {"n_channels": 3, "n_outputs": 2, "hidden_size": 5, "num_layers": 2}
    blueprint = sizes | {"cell": cell, "bidirectional": bidirectional, "dropout": dropout}
    return initialize(outline(RNN, blueprint), 0)


def sequences(lengths):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(length, 3, generator=generator) for length in lengths]


@pytest.mark.parametrize("cell", ["gru", "lstm"])
@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize(
    "lengths", [[1], [4, 4, 4], [3, 7, 1, 6], [2, 3] * 30 + [90, 2]], ids=["1", "4", "7", "90"]
)
def test_outputs_and_gradients_are_those_of_packed_sequences(cell, bidirectional, lengths):
    ours, rows = rnn(cell, bidirectional), sequences(lengths)
    plain = {"gru": nn.GRU, "lstm": nn.LSTM}[cell](3, 5, 2, bidirectional=bidirectional)
    twins = {
        plain.get_parameter(f"{name[:-1]}{depth}{suffix}"): weight
        for layers, suffix in ((ours.forwards, ""), (ours.backwards, "_reverse"))
        for depth, layer in enumerate(layers)
        for name, weight in layer.named_parameters()
    }
    for theirs, weight in twins.items():
        theirs.data.copy_(weight)
    state = plain(pack_sequence(rows, enforce_sorted=False))[1]
    hidden = state[0] if cell == "lstm" else state
    expected = ours.output(torch.cat(tuple(hidden[-1 - bidirectional :]), 1))
    outputs = ours(pad_sequence(rows, batch_first=True, padding_value=torch.nan))
    torch.testing.assert_close(outputs, expected)
    (outputs.square().sum() + expected.square().sum()).backward()
    for theirs, weight in twins.items():
        torch.testing.assert_close(weight.grad, theirs.grad, atol=1e-4, rtol=1e-4)


def test_a_wide_gru_in_bfloat16_has_nearly_the_float32_gradient():
    layer = initialize(outline(GRU, {"input_size": 3, "hidden_size": 128}), 0)
    x = torch.stack(sequences([5] * 64), 1).requires_grad_()
    inputs = [x, *layer.parameters()]
    expected = torch.autograd.grad(nn.GRU.forward(layer, x)[0].square().sum(), inputs)
    with torch.autocast("cpu"):
        states = layer(x)[0]
    for ours, theirs in zip(
        torch.autograd.grad(states.square().sum(), inputs), expected, strict=True
    ):
        assert 0 < (ours - theirs).norm() < 0.02 * theirs.norm()


def test_one_long_row_does_not_pad_the_others():
    module, steps = rnn(), []
    module.forwards[0].register_forward_pre_hook(lambda _, x: steps.append(x[0][..., 0].numel()))
    module(pad_sequence(sequences([5] * 63 + [400]), batch_first=True, padding_value=torch.nan))
    assert sum(steps) == 63 * 5 + 400


def test_dropout_acts_between_layers_and_only_in_training():
    x, module, seen = torch.stack(sequences([50] * 40)), rnn(dropout=0.3), []
    for layer in *module.forwards, module.output:
        layer.register_forward_pre_hook(lambda _, x: seen.append((x[0] == 0).float().mean()))
    module(x)
    assert seen == pytest.approx([0, 0.3, 0], abs=0.02)
    torch.testing.assert_close(module.eval()(x), rnn()(x))

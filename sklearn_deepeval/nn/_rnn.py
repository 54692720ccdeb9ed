"""Stacked GRUs (Cho et al., 2014) and LSTMs (Hochreiter and Schmidhuber, 1997)."""

import torch
from torch import Tensor, nn

from ._gru import GRU
from ._output import Output
from ._random import Dropout

CELLS: dict[str, type[nn.GRU] | type[nn.LSTM]] = {"gru": GRU, "lstm": nn.LSTM}
_STEP_OVERHEAD = 32  # Taking a step at all costs about as much as this many more rows in it.


class RNN(nn.Module):
    """(rows, steps, channels) -> (rows, outputs). Steps of NaN pad a row's end.

    Each direction reads a row's real steps before its padding, which therefore changes nothing.
    That keeps to torch's fast kernels, which packed sequences do not.
    """

    def __init__(
        self,
        n_channels: int,
        n_outputs: int,
        cell: str,
        hidden_size: int,
        num_layers: int,
        bidirectional: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        width = hidden_size * (1 + bidirectional)
        inputs = [n_channels] + [width] * (num_layers - 1)
        self.forwards = nn.ModuleList(CELLS[cell](n, hidden_size) for n in inputs)
        self.backwards = nn.ModuleList(CELLS[cell](n, hidden_size) for n in inputs if bidirectional)
        self.dropout = Dropout(dropout)
        self.output = Output(width, n_outputs)

    def draw_weights(self, generator: torch.Generator) -> None:
        """Open the gate that keeps the state, which is the second in both cells."""
        for layer in self.modules():
            if isinstance(layer, nn.RNNBase):
                layer.get_parameter("bias_hh_l0").view(-1, layer.hidden_size)[1] += 1

    def forward(self, x: Tensor) -> Tensor:
        x = x.transpose(0, 1)  # (steps, rows, channels) from here on
        is_static = x.is_cuda or torch.compiler.is_compiling()  # A graph cannot branch on values.
        if not is_static and not x[-1].isnan().any():
            return self.output(self._last_states(x, None))
        lengths, x = x[:, :, 0].isnan().logical_not().sum(0), x.nan_to_num()
        if is_static:
            return self.output(self._last_states(x, lengths))
        lengths, order = lengths.sort(stable=True)
        sizes = _group_sizes(lengths)
        groups = zip(order.split(sizes), lengths.split(sizes), strict=True)
        states = [self._last_states(x[: own[-1], rows], own) for rows, own in groups]
        return self.output(torch.cat(states)[order.argsort()])

    def _last_states(self, x: Tensor, lengths: Tensor | None) -> Tensor:
        """(rows, width). Without `lengths`, no row is padded."""
        states: list[Tensor] = []  # of each direction, in the order in which it reads
        for depth, layer in enumerate(self.forwards):
            if states:
                x = states[0]
                if self.backwards:
                    x = torch.cat([x, _reverse(states[1], lengths)], 2)
                x = self.dropout(x.transpose(0, 1)).transpose(0, 1)
            states = [layer(x)[0]]
            if self.backwards:
                states.append(self.backwards[depth](_reverse(x, lengths))[0])
        last = -1 if lengths is None else (lengths - 1, torch.arange(x.shape[1], device=x.device))
        return torch.cat([direction[last] for direction in states], 1)


def _reverse(x: Tensor, lengths: Tensor | None) -> Tensor:
    """Each row's real steps in reverse, still ahead of its padding."""
    if lengths is None:
        return x.flip(0)
    steps = (lengths - 1 - torch.arange(len(x), device=x.device)[:, None]) % len(x)
    return x.gather(0, steps[:, :, None].expand_as(x))


def _group_sizes(lengths: Tensor) -> list[int]:
    """How to divide rows of rising length, so that a few long ones do not pad all the others."""
    n_shorter = torch.arange(1, len(lengths) + 1, device=lengths.device)
    saving = n_shorter * (lengths[-1] - lengths) - _STEP_OVERHEAD * lengths
    if saving.max() < len(lengths) * lengths[-1] / 8:
        return [len(lengths)]
    cut = int(saving.argmax()) + 1
    return _group_sizes(lengths[:cut]) + _group_sizes(lengths[cut:])

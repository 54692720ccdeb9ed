"""torch's GRU layer, with its gradient through time worked out by hand.

On a CPU, torch records a dozen small operations for each step and differentiates each. Here all
that does not depend on the step before is done once for the whole sequence.
"""

from typing import Any

import torch
from torch import Tensor, nn

_LARGE_PRODUCT = 3e6  # multiplications; in a smaller one, casts cost more than bfloat16 saves


class GRU(nn.GRU):
    """One layer in one direction. x is (steps, rows, inputs)."""

    def forward(self, x: Any, hx: Tensor | None = None) -> Any:
        if hx is not None or not x.is_cpu or torch.compiler.is_compiling():
            return super().forward(x, hx)
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
        with torch.autocast("cpu", enabled=False):
            states = _Recurrence.apply(dtype, x.mT, *self.parameters()).mT
        return states, states[-1:]


class _Recurrence(torch.autograd.Function):
    """reset, update = σ(W x + U h);  new = tanh(W x + reset · U h);  h ← new + update · (h − new)

    Tensors are (steps, features, rows), so that each gate of each step is contiguous. The features
    of `gates` are new, reset, update and the U h within new: W reaches the first three, and U the
    last three. Only products are in `dtype`: gates and states keep the precision of x.
    """

    @staticmethod
    def forward(ctx: Any, dtype: torch.dtype, x: Tensor, *weights: Tensor) -> Tensor:
        w, u, w_bias, u_bias = weights
        (n_steps, _, n_rows), size = x.shape, u.shape[1]
        gates = x.new_empty(n_steps, 4 * size, n_rows)
        states = x.new_empty(n_steps + 1, size, n_rows)
        x, w = x.to(dtype), w.roll(size, 0).to(dtype)
        bias = w_bias.roll(size) + nn.functional.pad(u_bias[: 2 * size], (size, 0))
        torch.add(_products(w, x), bias[:, None], out=gates[:, : 3 * size])
        gates[:, 3 * size :] = u_bias[2 * size :, None]
        u = u.to(dtype) if u.numel() * n_rows > _LARGE_PRODUCT else u
        h = states[0].zero_()
        parts = gates[:, size:], gates[:, size : 3 * size], *gates.chunk(4, 1), states[1:]
        for from_h, sigmoids, new, reset, update, recalled, after in zip(*parts, strict=True):
            _add_product(from_h, u, h)
            sigmoids.sigmoid_()
            new.addcmul_(reset, recalled).tanh_()
            h = torch.lerp(new, h, update, out=after)
        ctx.save_for_backward(x, w, u, gates, states)
        return states[1:]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, by_states: Tensor) -> tuple[Tensor | None, ...]:
        x, w, u, gates, states = ctx.saved_tensors
        size, back = u.shape[1], u.T.contiguous()
        by_gates = _slopes(gates, states[1:])
        by_h = torch.zeros_like(states[0])
        updates, by_step = gates[:, 2 * size : 3 * size], by_gates.unflatten(1, (4, size))
        parts = by_states.contiguous(), by_step, by_gates[:, size:], updates
        for from_above, slopes, to_h, update in reversed(list(zip(*parts, strict=True))):
            slopes.mul_(by_h.add_(from_above))
            _add_product(by_h.mul_(update), back, to_h)

        by_bias = by_gates.sum(0).sum(1)
        to_x, to_h = (part.to(x.dtype) for part in (by_gates[:, : 3 * size], by_gates[:, size:]))
        return (
            None,
            _products(w.T, to_x) if ctx.needs_input_grad[1] else None,
            _sum_of_products(to_x, x).roll(-size, 0),
            _sum_of_products(to_h, states[:-1].to(x.dtype)),
            by_bias[: 3 * size].roll(-size),
            by_bias[size:],
        )


def _slopes(gates: Tensor, states: Tensor) -> Tensor:
    """The derivative of each step's state by what went into each of its gates."""
    new, reset, update, recalled = gates.chunk(4, 1)
    slopes = torch.empty_like(gates)
    by_new, by_reset, by_update, by_recalled = slopes.chunk(4, 1)
    share = 1 - update
    torch.sub(states, new, out=by_update).mul_(share)
    torch.addcmul(share, torch.mul(share, new, out=by_new), new, value=-1, out=by_new)
    torch.mul(by_new, reset, out=by_recalled)
    torch.addcmul(by_recalled, by_recalled, reset, value=-1, out=by_reset).mul_(recalled)
    return slopes


def _products(weight: Tensor, steps: Tensor) -> Tensor:
    return weight.expand(len(steps), -1, -1).bmm(steps)


def _sum_of_products(left: Tensor, right: Tensor) -> Tensor:
    return left.bmm(right.mT).sum(0)


def _add_product(total: Tensor, weight: Tensor, x: Tensor) -> None:
    if weight.dtype == x.dtype:
        total.addmm_(weight, x)
    else:
        total.add_(weight @ x.to(weight.dtype))

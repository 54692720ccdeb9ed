"""Optimisers: which one a fit uses, with what parameter groups, and on what schedule."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from ._muon import BatchedMuon, update_muon

Group = dict[str, Any]

# The named optimisers, with the arguments that a stack can follow and their defaults.
_ADAMW = {"betas": (0.9, 0.95), "eps": 1e-8}
NAMED: dict[str, dict[str, Any]] = {
    "adamw": _ADAMW,
    "muon": {"momentum": 0.9, "nesterov": True, "ns_steps": 5, **_ADAMW},
    "sgd": {"momentum": 0.9, "nesterov": False},
}


@dataclass(frozen=True)
class OptimizerSettings:
    kind: str | type[Optimizer]  # a key of NAMED, or the user's class
    learning_rate: float
    weight_decay: float
    params: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """Moments made under one name mean nothing under another."""
        return self.kind if isinstance(self.kind, str) else self.kind.__name__.lower()

    @property
    def stacks(self) -> bool:
        return isinstance(self.kind, str) and self.params.keys() <= NAMED[self.kind].keys()

    def arguments(self) -> dict[str, Any]:
        defaults = NAMED[self.kind] if isinstance(self.kind, str) else {}
        decays = defaults or self.weight_decay or default_of(self.kind, "weight_decay")
        decay = {"weight_decay": self.weight_decay} if decays else {}
        return {"lr": self.learning_rate, **decay, **defaults, **self.params}

    def build(
        self, parameters: Iterable[tuple[str, Tensor]], hidden: set[str], *, is_seen: bool = True
    ) -> Optimizer:
        """For one network's named parameters, of which `hidden` are Muon's.

        torch's own classes start a GPU even for weights on the CPU. So a named optimiser is one of
        those only if it needs their arguments, or `is_seen` by callbacks.
        """
        tensors = dict(parameters)
        if self.kind != "muon" and self.stacks and not is_seen:
            group = {"params": list(tensors.values()), "rule": self.kind}
            return RuleOptimizer([group], self.arguments())
        if self.kind == "muon":
            groups = [
                {"params": [x for name, x in tensors.items() if (name in hidden) == is_hidden]}
                | {"rule": rule}
                for rule, is_hidden in (("adamw", False), ("muon", True))
            ]
            return Muon([group for group in groups if group["params"]], **self.arguments())
        if self.kind == "adamw":
            fused: Group = {} if "foreach" in self.params else {"fused": True}
            return torch.optim.AdamW(tensors.values(), **fused | self.arguments())
        kind: Any = torch.optim.SGD if self.kind == "sgd" else self.kind
        return kind(list(tensors.values()), **self.arguments())

    def check(self) -> None:
        """Have the optimiser itself judge its arguments, before any training."""
        if self.params or not isinstance(self.kind, str):
            try:
                shapes = {"weight": (2, 2), "bias": (2,)}
                self.build([(k, nn.Parameter(torch.zeros(x))) for k, x in shapes.items()], set())
            except (TypeError, ValueError) as error:
                name = self.kind if isinstance(self.kind, str) else self.kind.__name__
                raise ValueError(
                    f"optimizer={name!r} cannot be made with {self.arguments()}: {error}. Correct "
                    f"optimizer_params, or choose another optimizer, such as one of {list(NAMED)}."
                ) from error


def default_of(kind: Any, argument: str) -> Any:
    """The default of an optimiser class's argument, or None."""
    parameter = inspect.signature(kind).parameters.get(argument)
    return None if parameter is None or parameter.default is parameter.empty else parameter.default


def hidden_matrices(module: nn.Module) -> set[str]:
    """The names of all weight matrices and kernels but the first, the last and embeddings."""
    names = [
        name
        for name, weight in module.named_parameters()
        if weight.ndim > 1
        and "weight" in name.rpartition(".")[2]
        and not isinstance(
            module.get_submodule(name.rpartition(".")[0]),
            nn.Embedding | nn.EmbeddingBag | nn.LayerNorm,
        )
    ]
    return set(names[1:-1])


class RuleOptimizer(Optimizer):
    """Updates each group by the `rule` that it names, and keeps its state as torch's classes do.

    The first `member_axes` axes of a parameter count networks, which lets a stack use it.
    """

    matmul_dtype = torch.float32  # of Muon's products on a GPU
    _batched_muon: BatchedMuon | None = None

    def zero_grad(self, set_to_none: bool = True) -> None:
        # torch's own would import its compiler too.
        for weight in (x for group in self.param_groups for x in group["params"]):
            weight.grad = None if set_to_none or weight.grad is None else weight.grad.zero_()

    def add_param_group(self, param_group: Group) -> None:
        # torch's own would import its compiler, which takes longer than a small search does.
        self.param_groups.append({"member_axes": 0, **self.defaults, **param_group})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                self.bind(group)()
        return loss

    def bind(self, group: Group) -> Callable[[], None]:
        """A call that updates the group from the tensors that now hold its gradients."""
        weights = [weight for weight in group["params"] if weight.grad is not None]
        states = [self.state[weight] for weight in weights]
        for weight, state in zip(weights, states, strict=True):
            if not state:
                state.update(initial_state(group["rule"], weight))
        moments = {name: [state[name] for state in states] for name in _STATE[group["rule"]]}
        if group["rule"] == "muon" and weights and weights[0].is_cuda:
            known = [] if self._batched_muon is None else self._batched_muon.momentum_views
            if self._batched_muon is None or [*map(id, known)] != [
                *map(id, moments["momentum_buffer"])
            ]:
                self._batched_muon = BatchedMuon(weights, states)
            return partial(self._batched_muon.update_weights, group, self.matmul_dtype)
        gradients = [weight.grad for weight in weights]
        return partial(_RULES[group["rule"]], group, weights, gradients, moments)


class Muon(RuleOptimizer):
    """Orthogonalised momentum (Jordan et al., 2024) for hidden matrices, and AdamW for the rest.

    Its steps are made as large as AdamW's (Liu et al., 2025), so one rate and decay serve both.
    """

    def __init__(self, groups: list[Group], **arguments: Any) -> None:
        if unknown := arguments.keys() - {"lr", "weight_decay", *NAMED["muon"]}:
            raise TypeError(f"it takes {list(NAMED['muon'])}, and not {sorted(unknown)}")
        if not all(0 <= x < 1 for x in (arguments["momentum"], *arguments["betas"])):
            raise ValueError("momentum and betas must be in [0, 1)")
        super().__init__(groups, arguments)


def initial_state(rule: str, weight: Tensor) -> dict[str, Tensor]:
    return {
        name: weight.new_zeros(()) if name == "step" else torch.zeros_like(weight)
        for name in _STATE[rule]
    }


def _adamw(group: Group, weights: list[Tensor], gradients: list[Any], state: Group) -> None:
    adamw(
        weights,
        gradients,
        state["exp_avg"],
        state["exp_avg_sq"],
        max_exp_avg_sqs=[],
        state_steps=state["step"],
        lr=group["lr"],
        weight_decay=group["weight_decay"],
        beta1=group["betas"][0],
        beta2=group["betas"][1],
        eps=group["eps"],
        fused=True,
        amsgrad=False,
        maximize=False,
    )


def _sgd(group: Group, weights: list[Tensor], gradients: list[Any], state: Group) -> None:
    options = {name: group[name] for name in ("lr", "weight_decay", *NAMED["sgd"])}
    buffers = state["momentum_buffer"]
    sgd(weights, gradients, buffers, dampening=0, fused=True, maximize=False, **options)


_RULES = {"adamw": _adamw, "muon": update_muon, "sgd": _sgd}
_STATE = dict.fromkeys(_RULES, ("step", "momentum_buffer")) | {
    "adamw": ("step", "exp_avg", "exp_avg_sq")
}


def follow_schedule(group: Group, factor: float) -> None:
    """Move a group's rate to this share of its peak. A change that a callback made is kept."""
    group["lr"] *= factor / group.get("schedule_factor", 1.0)
    group["schedule_factor"] = factor

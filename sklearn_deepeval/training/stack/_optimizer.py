"""One optimiser for all the members of a stack, each with its own settings."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from .._spec import JobSpec
from .._state import Moments
from ..optimizers import RuleOptimizer, follow_schedule, initial_state
from ._parameters import StackedParameters, corner

BlockStates = list[dict[str, Tensor]]  # for each block, (members, ...) by the name of the moment


class StackOptimizer(RuleOptimizer):
    """Neighbours that are trained alike form a group, whose rows one call updates."""

    def __init__(
        self, parameters: StackedParameters, jobs: Sequence[JobSpec], states: BlockStates | None
    ) -> None:
        kind = str(jobs[0].plan.optimizer.kind)
        rules = ["adamw" if kind == "muon" else kind] + ["muon"] * (len(parameters.weights) - 1)
        self.slots, self._jobs = parameters.slots, jobs
        self.blocks = states or self._first_states(parameters, rules, jobs)
        self._group_of_member: list[int] = []
        groups: list[dict[str, Any]] = []
        group_states, start = {}, 0
        settings = [(job.plan.optimizer, job.plan.max_epochs, _count(job)) for job in jobs]
        for (optimizer, *_), alike in groupby(settings):
            rows = slice(start, start := start + len(list(alike)))
            self._group_of_member += [len(groups)] * (rows.stop - rows.start)
            for i, rule in enumerate(rules):
                weights = parameters.weights[i][rows]
                weights.grad = parameters.gradients[i][rows]
                group_states[weights] = {name: x[rows] for name, x in self.blocks[i].items()}
                group_states[weights]["step"] = self.blocks[i]["step"][rows.start]
                options = {"rule": rule, "member_axes": 1, "job": jobs[rows.start]}
                groups.append({"params": [weights], **optimizer.arguments(), **options})
        super().__init__(groups, {})
        self.state.update(group_states)
        self._updates = [(group, self.bind(group)) for group in self.param_groups]

    def update(self, step: int, n_batches: int) -> None:
        """`step` at the scheduled rates, without the profiler's record that torch wraps it in."""
        for group, update in self._updates:
            follow_schedule(group, group["job"].plan.rate_factor(step, n_batches))
            update()

    def rates(self) -> list[float]:
        """Each member's learning rate at the latest step."""
        return [self.param_groups[i]["lr"] for i in self._group_of_member]

    def states_of(self, members: list[int]) -> BlockStates:
        """A copy, with each group's count of steps written out for all its members."""
        leaders = [self._group_of_member.index(self._group_of_member[i]) for i in members]
        return [
            {name: x[leaders if name == "step" else members] for name, x in block.items()}
            for block in self.blocks
        ]

    def moments_of(self, members: list[int]) -> list[Moments]:
        blocks = self.states_of(members)
        arrays = {
            name: {
                key: (x if key == "step" else slot.view(x)).numpy(force=True)
                for key, x in blocks[slot.block].items()
            }
            for name, slot in self.slots.items()
        }
        return [
            {
                name: {
                    key: x[i, ...][corner(() if key == "step" else weight.shape)].copy()
                    for key, x in arrays[name].items()
                }
                for name, weight in self._jobs[member].module.named_parameters()
            }
            for i, member in enumerate(members)
        ]

    def _first_states(
        self, parameters: StackedParameters, rules: list[str], jobs: Sequence[JobSpec]
    ) -> BlockStates:
        counts = parameters.weights[0].new_tensor([_count(job) for job in jobs])
        blocks = [
            initial_state(rule, weights) | {"step": counts.clone()}
            for rule, weights in zip(rules, parameters.weights, strict=True)
        ]
        for i, job in enumerate(jobs):
            for name, moments in job.state.moments_for(job.plan.optimizer.name).items():
                slot = self.slots[name]
                for key in (moments.keys() & blocks[slot.block].keys()) - {"step"}:
                    own = slot.view(blocks[slot.block][key])[i]
                    own[corner(moments[key].shape)] = torch.tensor(moments[key])
        return blocks


def _count(job: JobSpec) -> float:
    """The steps that the job's moments have seen."""
    moments = job.state.moments_for(job.plan.optimizer.name).values()
    return max((float(own.get("step", 0)) for own in moments), default=0.0)

"""Capturing a step as a CUDA graph, and replaying it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ...nn import use_random_source
from .._devices import capture_lock

# From the batch's inputs, if they are streamed, to the tensors that the step leaves behind.
Step = Callable[[Tensor | None], Any]


@dataclass
class _CapturedStep:
    """The tensors that a graph reads, and that are filled before each replay."""

    streamed: Tensor | None
    random_values: list[Tensor] = field(default_factory=list)
    graph: torch.cuda.CUDAGraph | None = None
    outputs: Any = None  # They are valid until another graph is replayed.


class StepGraphs:
    """One graph for each key. The first step with a key runs eagerly, and the second is captured.

    The eager step initializes cuDNN, cuBLAS and the optimizer's state, and shows which random
    tensors a step needs. Those are drawn outside the graph, in the same order as in an eager step.
    """

    def __init__(self, generator: torch.Generator) -> None:
        self._generator = generator
        self._steps: dict[Hashable, _CapturedStep] = {}

    def run_step(self, key: Hashable, step: Step, streamed: Tensor | None) -> Any:
        if (captured := self._steps.get(key)) is None:
            self._steps[key] = captured = _CapturedStep(streamed)
            return self._warm_up(step, captured)
        if captured.graph is None:
            self._capture_graph(step, captured)
        if captured.streamed is not None and streamed is not None:
            captured.streamed.copy_(streamed)
        for values in captured.random_values:
            values.uniform_(generator=self._generator)
        assert captured.graph is not None
        captured.graph.replay()
        return captured.outputs

    def draw_uniform(self, shape: Sequence[int], device: torch.device) -> Tensor:
        return torch.empty(shape, dtype=torch.float32, device=device).uniform_(
            generator=self._generator
        )

    def clear_steps(self) -> None:
        with capture_lock:  # A graph unregisters from torch's global generator.
            self._steps.clear()

    def _warm_up(self, step: Step, captured: _CapturedStep) -> Any:
        def draw_and_keep(shape: Sequence[int], device: torch.device) -> Tensor:
            captured.random_values.append(self.draw_uniform(shape, device))
            return captured.random_values[-1]

        with use_random_source(draw_and_keep):
            return step(captured.streamed)

    def _capture_graph(self, step: Step, captured: _CapturedStep) -> None:
        random_values = iter(captured.random_values)
        # No tensor of one graph is read by another, so all share a memory pool.
        pools = (other.graph.pool() for other in self._steps.values() if other.graph)
        with capture_lock, use_random_source(lambda shape, device: next(random_values)):
            if torch.cuda.memory_reserved() > torch.cuda.mem_get_info()[0]:
                torch.cuda.empty_cache()  # The pool cannot use, or free, the eager step's memory.
            captured.graph, pool = torch.cuda.CUDAGraph(), next(pools, None)
            # The `torch.cuda.graph` context would wait for the work of every other fit.
            captured.graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                captured.outputs = step(captured.streamed)
            finally:
                captured.graph.capture_end()

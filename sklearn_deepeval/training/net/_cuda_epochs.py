"""A net's epochs on a CUDA device. A step makes no host transfer, and results are read once."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback, LRScheduler
from torch import Tensor

from ...nn import use_random_source
from .._batches import BatchSampler
from .._device_data import upload_array
from ..objectives import Classification, Criterion
from ._callbacks import EndOfStep, Record, Schedule
from ._cuda_graphs import StepGraphs

_BATCH_HOOKS = "on_batch_begin", "on_grad_computed", "on_batch_end"
# The host waits when it is this many multiplications ahead, so that Ctrl-C stays responsive.
_MAX_QUEUED_COST = 2e11
_MAX_QUEUED_STREAMED_BYTES = 2**27  # Each queued batch holds pinned memory.


class _EpochTables:
    """What changes from step to step, as device tensors with a row for each batch."""

    def __init__(self, sampler: BatchSampler, group_count: int, device: str) -> None:
        self.sampler, batch_count = sampler, len(sampler.sizes)
        self.index = torch.zeros(1, dtype=torch.int64, device=device)  # of the current batch
        self.rows = self.index.new_empty(sampler.real.shape)
        self.rates = self.index.new_empty(batch_count, group_count, dtype=torch.float32)
        self.results = self.rates.new_zeros(batch_count, 2)  # the loss, and the weighted hits


class CudaEpochs:
    """Runs the epochs of `net`, and replays its steps from CUDA graphs where that is possible."""

    def __init__(self, net: Any) -> None:
        self._net = net
        self._generator = torch.Generator(net.device)
        self._graphs = StepGraphs(self._generator)
        self._tables: dict[bool, _EpochTables] = {}  # by `training`
        self._signature: Any = None
        self._is_captured = net.job.is_capturable
        self._rates: list[float] = []  # of the current step, for each parameter group

    @contextmanager
    def seed_random_layers(self) -> Iterator[None]:
        """Seed by the epoch, so that a resumed fit draws what the interrupted one would have."""
        self._generator.manual_seed(self._net.job.plan.seed + (self._net.epoch << 32))
        with use_random_source(self._graphs.draw_uniform):
            yield

    def has_batch_callbacks(self) -> bool:
        """Whether a user's callback needs skorch's own loop, which reads each batch's loss."""
        return any(
            getattr(type(callback), hook, None) is not getattr(Callback, hook)
            for _, callback in self._net.callbacks_
            if not isinstance(callback, Record | Schedule | EndOfStep)
            and not (type(callback) is LRScheduler and callback.step_every == "epoch")
            for hook in _BATCH_HOOKS
        )

    def run_epoch(self, training: bool, prefix: str) -> None:
        net = self._net
        if training and net.job.callbacks:
            self._discard_stale_graphs()
        if training not in self._tables:
            group_count = len(net.optimizer_.param_groups)
            self._tables[training] = _EpochTables(
                net.samplers[training][0], group_count, net.device
            )
        tables = self._tables[training]
        rows, sizes = tables.sampler.rows(net.epoch), tables.sampler.sizes.tolist()
        tables.rows.copy_(upload_array(rows, net.device))
        tables.index.zero_()
        if training:
            rates = [net.schedule_rates(net.step + index) for index in range(len(sizes))]
            tables.rates.copy_(upload_array(np.array(rates, np.float32), net.device))

        examples: Any = tables.sampler.examples
        events: deque[torch.cuda.Event] = deque()
        wait_interval = math.ceil(_MAX_QUEUED_COST / net.job.step_cost)
        for index, size in enumerate(sizes):
            net.check_cancelled()
            step = partial(self._run_step, training, size)
            if training:
                self._rates = rates[index]
            if (streamed := examples.stream_rows(rows[index, :size])) is not None:
                streamed_limit = math.ceil(_MAX_QUEUED_STREAMED_BYTES / streamed.nbytes)
                wait_interval = min(wait_interval, streamed_limit)
            if self._is_captured:
                shape = size if streamed is None else streamed.shape
                gradients = self._graphs.run_step((training, shape), step, streamed)
            else:
                step(streamed)
            if training:
                net.end_step()
            if (index + 1) % wait_interval == 0:
                events.append(torch.cuda.current_stream().record_event())
                if len(events) > 1:
                    events.popleft().synchronize()
        if training and net.job.callbacks:
            self._signature = _describe_step(net)
            if self._is_captured:  # A callback may read the last step's gradients.
                for weight, gradient in zip(net.module_.parameters(), gradients, strict=True):
                    weight.grad = None if gradient is None else gradient.clone()

        losses, hits = tables.results.T.tolist()
        net.correct_weight += sum(hits)
        net.history[-1]["batches"] += [
            {f"{prefix}_loss": loss, f"{prefix}_batch_size": size}
            for loss, size in zip(losses, sizes, strict=True)
        ]
        net.history.record(f"{prefix}_batch_count", len(sizes))

    def release_graphs(self) -> None:
        self._graphs.clear_steps()
        self._tables.clear()

    def _run_step(self, training: bool, size: int, streamed: Tensor | None) -> list[Any]:
        net, tables = self._net, self._tables[training]
        rows = tables.rows.index_select(0, tables.index)[0, :size]
        net.batch = batch = tables.sampler.examples.select_batch(rows, streamed)
        if training:
            rates: Any = self._rates
            if self._is_captured:
                rates = tables.rates.index_select(0, tables.index)[0]
            with _override_rates(net.optimizer_.param_groups, rates):
                results = [net.train_step(batch)["loss"].detach()]
        else:
            step = net.validation_step(batch)
            results = [step["loss"]]
            if isinstance(net.job.objective, Classification):
                results.append(net.sum_correct_weights(step["y_pred"], batch).float())
        for column, result in zip(tables.results.T, results, strict=False):
            column.index_copy_(0, tables.index, result.float().view(1))
        tables.index += 1
        return [weight.grad for weight in net.module_.parameters()] if net.job.callbacks else []

    def _discard_stale_graphs(self) -> None:
        """A callback may have changed what a graph holds as a constant, or added a module hook."""
        net = self._net
        if _describe_step(net) != self._signature:
            self.release_graphs()
        has_hooks = any(
            value
            for layer in net.module_.modules()
            for name, value in vars(layer).items()
            if name.endswith(("forward_hooks", "backward_hooks", "ward_pre_hooks"))
        )
        self._is_captured = (
            net.job.is_capturable and type(net.criterion_) is Criterion and not has_hooks
        )


@contextmanager
def _override_rates(groups: list[dict[str, Any]], rates: Any) -> Iterator[None]:
    """Give each parameter group its entry of `rates`, which is a list or a device tensor."""
    originals: list[dict[str, Any]] = [
        {name: group[name] for name in ("lr", "capturable", "fused") if name in group}
        for group in groups
    ]
    for group, rate in zip(groups, rates, strict=True):
        group["lr"] = rate
        if isinstance(rate, Tensor) and "fused" in group:  # one of torch's own optimizers
            group["fused"] = True
            if "capturable" in group:
                group["capturable"] = torch.cuda.is_current_stream_capturing()
    try:
        yield
    finally:
        for group, original in zip(groups, originals, strict=True):
            group.update(original)


def _describe_step(net: Any) -> list[Any]:
    """Return the settings and the tensor addresses that a captured step depends on."""
    module, optimizer = net.module_, net.optimizer_
    settings = [
        (name, repr(value))
        for layer in module.modules()
        for name, value in vars(layer).items()
        if isinstance(value, int | float | str | list | tuple)
        and not name.startswith("_")
        and name != "training"
    ]
    moments = [x for state in optimizer.state.values() for x in state.values() if x is not None]
    tensors = [*module.parameters(), *module.buffers(), *moments]
    groups = [
        {name: x for name, x in group.items() if name not in ("params", "lr", "schedule_factor")}
        for group in optimizer.param_groups
    ]
    layers = list(map(id, (net.criterion_, *module.modules())))
    return [layers, settings, groups, [(x.data_ptr(), x.requires_grad) for x in tensors]]

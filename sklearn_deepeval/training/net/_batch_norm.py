"""Replacing batch normalisation's running averages with measurements on training rows.

The averages lag behind the weights, badly so in a short run, and have seen dropout and augmentation
that prediction will not.
"""

import math
from contextlib import ExitStack
from itertools import islice
from typing import Any

import numpy as np
import torch

from ...nn import batch_norms, evaluating, frozen_parts
from .._weight_average import RECENCY

_STREAM_ROWS = 200  # the latest, on which the statistics of a stream rest
_JOINED = 4  # batches, which without gradients take no more memory than one does with them


class BatchStatistics:
    def __init__(self, net: Any) -> None:
        frozen = {layer for part in frozen_parts(net.module_) for layer in part.modules()}
        self._earlier = {
            layer: (layer.running_mean.clone(), layer.running_var.clone())
            for layer in batch_norms(net.module_)
            # An MLP keeps its running averages, as it would in a stack.
            if layer not in frozen and net.job.architecture is None
        }

    @torch.no_grad()
    def measure(self, net: Any) -> None:
        job = net.job
        net.module_.train()  # The module's own method may keep some layers in eval mode.
        layers = [layer for layer in self._earlier if layer.training]
        if not layers:
            return
        # Enough for 256 rows, and up to 1,024 where that adds little to the fit.
        n_rows = np.clip(job.n_steps * job.batches[1] / 32, 256, 1024)
        n_batches = min(16, math.ceil(n_rows / job.batches[1]))
        momenta = [layer.momentum for layer in layers]
        batches = [X for X, _ in islice(job.train_sampler().batches(1, net.device), n_batches)]
        counts: dict[Any, int] = {}

        def count_values(layer: Any, inputs: Any) -> None:
            counts[layer] = inputs[0][:, 0].numel()

        with evaluating(net.module_), ExitStack() as hooks:
            for layer in layers:
                layer.train().reset_running_stats()
                layer.momentum = None  # Every batch counts alike.
                hooks.enter_context(layer.register_forward_pre_hook(count_values))
            for group in np.array_split(np.arange(len(batches)), math.ceil(len(batches) / _JOINED)):
                net.infer(torch.cat([batches[i] for i in group]))
        # torch keeps the unbiased variance, but the later layers were measured under the biased
        # one. On few rows, that difference grows from layer to layer.
        for layer, count in counts.items():
            layer.running_var *= 1 - 1 / count
        # A few new rows do not speak for all the old ones, but a stream's old statistics go stale.
        fresh = 0 if job.plan.stream_step is None else len(job.train) / _STREAM_ROWS
        kept = 1 - max(RECENCY * job.plan.share, fresh)
        for layer, momentum in zip(layers, momenta, strict=True):
            layer.momentum = momentum
            if kept > 0:
                layer.running_mean.lerp_(self._earlier[layer][0], kept)
                layer.running_var.lerp_(self._earlier[layer][1], kept)

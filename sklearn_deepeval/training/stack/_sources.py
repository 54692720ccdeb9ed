"""The rows that a stack's members read, after the layers that never change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...inputs import EncodedData
from ...nn import LinearPath, Ramps, fixed_layers
from .._batches import BatchSampler, Examples
from .._numpy_forward import linear_offsets, with_ramps
from .._spec import JobSpec


@dataclass(frozen=True, eq=False)
class Source:
    """The candidates of one fold have the same batches, and so share one of these."""

    sampler: BatchSampler
    inputs: EncodedData  # with any ramps in front
    offsets: EncodedData | None  # the outputs of any linear path


def find_sources(
    jobs: Sequence[JobSpec], samplers: dict[bool, list[BatchSampler]]
) -> dict[bool, list[Source]]:
    """Each member's source, for training and for any validation."""
    passed: dict[Any, tuple[EncodedData, EncodedData | None]] = {}
    sources: dict[Any, Source] = {}

    def offsets(path: LinearPath, examples: Examples, key: Any) -> EncodedData:
        if key not in examples.derived:  # A fold that is shared keeps them for later stacks.
            examples.derived[key] = linear_offsets(path, examples.inputs)
        return examples.derived[key]

    def source(job: JobSpec, sampler: BatchSampler) -> Source:
        inputs, layers = sampler.examples.inputs, fixed_layers(job.module)
        key = id(inputs), *(x.numpy().tobytes() for layer in layers for x in layer.buffers())
        if key not in passed:
            passed[key] = (
                next((with_ramps(x, inputs) for x in layers if isinstance(x, Ramps)), inputs),
                next(
                    (
                        offsets(x, sampler.examples, key)
                        for x in layers
                        if isinstance(x, LinearPath)
                    ),
                    None,
                ),
            )
        order = id(sampler.examples), job.plan.seed
        return sources.setdefault((key, order), Source(sampler, *passed[key]))

    return {
        training: [source(*member) for member in zip(jobs, own, strict=True)]
        for training, own in samplers.items()
        if own
    }

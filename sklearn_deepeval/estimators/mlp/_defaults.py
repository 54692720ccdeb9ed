"""What "auto" means for the MLP. The rules read only the sizes and counts of the data."""

import math
from typing import Any

import numpy as np
import torch
from scipy import sparse

from ...inputs import TableEncoding, fetch_compact_rows, sample_indices
from ...nn import Ramps, fixed_layers
from ...runtime import blas_threads
from ...training import Job, torch_threads
from .._family import Blueprint, Recipe
from .._holdout import HoldoutSplitter
from ._linear_start import start_linear
from ._tails import tail_pieces

# A model is saved with these, since they give its weights their meaning.
CONSTANTS = {
    "embedding_size": 8,
    "ramp_reach": 0.15,  # less than a plain column's, so that lines are learned first
    "scale_speed": 15,
    "input_norm_eps": 0.01,  # A category that recent batches lacked must not be scaled up 300-fold.
}
_MAX_RAMPS = 192
_RAMPS_FADE = 32, 64  # columns of numbers
_MAX_LINEAR_WEIGHTS = 2**24
_ROWS_A_COLUMN = 20
_MANY_COLUMNS, _MANY_ROWS = 256, 30_000
_SAMPLE_ROWS = 5000


def mlp_layout(
    encoder: TableEncoding,
    n_outputs: int,
    n_rows: int,
    for_tables: bool,
    linear_start: bool | str,
) -> dict[str, Any]:
    """The network's ends, and its layers for tables."""
    ramped = np.flatnonzero(encoder.n_levels > 2).tolist()
    # Ramps are most of the time of a step, and among many columns no one matters as much.
    each = min(16, _MAX_RAMPS / max(1, len(ramped))) * np.interp(len(ramped), _RAMPS_FADE, [1, 0])
    n_ramps = int(each) if for_tables and ramped and each >= 2 else 0
    n_plain = encoder.width - len(encoder.embedded_sizes)
    tails = tail_pieces(encoder)[0].tolist()
    if linear_start == "auto":
        needs_help = bool(tails) or n_rows < _ROWS_A_COLUMN * n_plain
        linear_start = for_tables or needs_help
    has_path = bool(linear_start) and 0 < n_plain * n_outputs <= _MAX_LINEAR_WEIGHTS
    return {
        "n_inputs": encoder.width,
        "n_outputs": n_outputs,
        "embedded_sizes": encoder.embedded_sizes,
        **CONSTANTS,
        "clip": encoder.clip,
        "softness": encoder.softness,
        "ramped_columns": ramped if n_ramps else [],
        "n_ramps": n_ramps,
        "column_scale": for_tables,
        "linear_path": has_path,
        "tail_columns": tails if has_path else [],
    }


def fit_table_layers(job: Job, encoder: TableEncoding, splitter: HoldoutSplitter) -> None:
    examples = job.train
    with blas_threads(1), torch_threads(1):  # There is too little work to share.
        for layer in fixed_layers(job.module):
            if isinstance(layer, Ramps):
                rows = fetch_compact_rows(
                    examples.inputs, sample_indices(examples.rows, _SAMPLE_ROWS)
                )
                numbers = rows[:, : len(encoder.medians)]
                layer.place(
                    torch.from_numpy(numbers.toarray() if sparse.issparse(numbers) else numbers)
                )
            else:
                start_linear(layer, job, encoder, splitter)


def mlp_recipe(
    blueprint: Blueprint, encoder: TableEncoding, n_rows: int, given_rate: float | str
) -> Recipe:
    """About 1,000 steps, or ten passes over a table that is too long for that."""
    batch_size = int(np.clip(2 ** round(math.log2(n_rows / 16)), 32, 512))
    max_epochs = int(np.clip(1000 * batch_size / n_rows, 10, 100))
    rate, decay = 1.5e-2, 0.5 * min(1.0, math.sqrt(5000 / n_rows))
    if blueprint["column_scale"]:
        if np.count_nonzero(encoder.n_levels > 2) > _MANY_COLUMNS and n_rows > _MANY_ROWS:
            # The gradients of so many column scales are noisy, and a larger batch averages them.
            batch_size, max_epochs = 1024, max(10, 850 * 1024 // n_rows)
            decay *= np.clip(300 * blueprint["n_inputs"] / n_rows, 1, 4).item()
        # With few rows a column, a small validation set cannot be trusted to stop overfitting.
        decay *= min(20.0, max(1.0, _ROWS_A_COLUMN * blueprint["n_inputs"] / n_rows))
    if not isinstance(given_rate, str):  # AdamW multiplies the two: a step's decay must stay small.
        decay *= min(1.0, rate / given_rate)
    # Adam moves every weight alike, so a wider layer's outputs move further.
    rate *= math.sqrt(64 / max([64, *blueprint["hidden_layer_sizes"]]))
    return Recipe(max_epochs, batch_size, rate, decay, max(3, max_epochs // 5))


def stream_recipe(recipe: Recipe, unexplained: float | None) -> Recipe:
    """Smaller steps, as they never fall to zero. Nothing stops a stream early, so the noisier its
    targets are, the stronger is its decay.
    """
    noise = 0.25 if unexplained is None else float(np.clip(unexplained, 0.05, 1))
    return recipe._replace(
        learning_rate=0.2 * recipe.learning_rate, weight_decay=4 * noise * recipe.weight_decay
    )

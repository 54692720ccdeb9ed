"""The fitted attributes that tell how training went."""

from typing import Any

import numpy as np
import pandas as pd

from ..training import Trained


def join_histories(
    results: list[Trained], earlier: pd.DataFrame | None
) -> tuple[pd.DataFrame, list[int]]:
    """The history and each network's best epoch, counted on from its `earlier` epochs."""
    rows, best_epochs = [], []
    for network, result in enumerate(results):
        done = 0 if earlier is None else len(_of_network(earlier, network))
        label = {"network": network} if len(results) > 1 else {}
        rows += [label | row | {"epoch": done + row["epoch"]} for row in result.history]
        best_epochs.append(done + result.best_epoch)
    history = pd.DataFrame(rows) if rows else pd.DataFrame({"epoch": [], "train_loss": []})
    if earlier is not None:
        history = pd.concat([earlier, history], ignore_index=True)
        if len(results) > 1:
            history = history.sort_values("network", kind="stable", ignore_index=True)
    return history, best_epochs


def history_attributes(history: pd.DataFrame, best_epochs: list[int]) -> dict[str, Any]:
    epochs = history["epoch"].to_numpy(dtype=np.intp) - 1
    mean_losses = np.bincount(epochs, history["train_loss"].to_numpy()) / np.bincount(epochs)
    return {
        "history_": history,
        "loss_curve_": mean_losses.tolist(),
        "n_iter_": len(mean_losses),
        "best_epoch_": np.array(best_epochs) if len(best_epochs) > 1 else best_epochs[0],
    }


def epochs_of(history: pd.DataFrame, network: int) -> list[dict[str, Any]]:
    return _of_network(history, network).to_dict("records")


def _of_network(history: pd.DataFrame, network: int) -> pd.DataFrame:
    return history[history["network"] == network] if "network" in history else history

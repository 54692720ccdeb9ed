"""The schedule, the record of each epoch and early stopping, as skorch callbacks."""

from numbers import Real
from typing import Any

import numpy as np
from skorch.callbacks import Callback, EarlyStopping

from .._heap import keep_freed_memory
from .._trainer import Finished
from ..objectives import Classification
from ._batch_norm import BatchStatistics


def callback_of(item: Any) -> Any:
    """skorch takes a callback, or a pair of a name and a callback."""
    return item[-1] if isinstance(item, tuple | list) else item


class Schedule(Callback):
    def on_batch_begin(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if training:
            net.schedule_rates(net.step)


class Record(Callback):
    """Before the user's callbacks: an epoch's losses, and in the end the best weights."""

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        net.average.hide(keep_edits=True)
        net.correct_weight = 0.0
        keep_freed_memory()

    def on_batch_end(self, net: Any, batch: Any = None, **step: Any) -> None:
        if step["training"]:
            net.latest_rate = net.optimizer_.param_groups[0]["lr"]
        elif isinstance(net.job.objective, Classification):
            net.correct_weight += net.sum_correct_weights(step["y_pred"], batch).item()

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        batches, valid = net.history[-1]["batches"], net.job.valid
        losses = [b["train_loss"] for b in batches if "train_loss" in b]
        if np.isnan(net.run.first_loss):
            net.run.first_loss = losses[0]
        measured = {"train_loss": np.mean(losses)}
        if valid is not None:
            totals = [b["valid_loss"] * b["valid_batch_size"] for b in batches if "valid_loss" in b]
            measured["valid_loss"] = sum(totals) / len(valid)
        for name, loss in measured.items():
            is_best = not any(loss >= row.get(name, np.inf) for row in net.history[:-1])
            net.history.record(f"{name}_best", is_best and bool(np.isfinite(loss)))
        if valid is not None and isinstance(net.job.objective, Classification):
            measured["valid_accuracy"] = accuracy = net.correct_weight / len(valid)
            is_best = not any(accuracy <= row.get("valid_accuracy", -1) for row in net.history[:-1])
            net.history[-1].update(valid_acc=accuracy, valid_acc_best=is_best)  # skorch's keys
        measured = {
            name: float(x) for name, x in {**measured, "learning_rate": net.latest_rate}.items()
        }
        net.history[-1].update(measured)
        net.run.record(measured)

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        run = net.run
        net.average.show()
        (net.lead,) = net.leads()
        net.checkpoints.end_training(net)
        # Keep the numbers that the user's callbacks recorded.
        own_epochs = net.history[len(net.job.earlier_epochs) :]
        for row, recorded in zip(run.history, own_epochs, strict=False):
            for name, value in recorded.items():
                is_alias = name == "valid_acc" and value == row.get("valid_accuracy")
                is_internal = is_alias or name.endswith(("_best", "_batch_count", "dur"))
                if isinstance(value, Real) and not is_internal:
                    row.setdefault(name, value)
        stoppers = [c for _, c in net.callbacks_ if isinstance(c, EarlyStopping) and c.load_best]
        if stoppers and stoppers[-1].best_epoch_:  # It is about to load its own best epoch.
            run.best_epoch = stoppers[-1].best_epoch_ - len(net.job.earlier_epochs)
        else:
            run.restore_best()


class EndOfStep(Callback):
    """After the user's callbacks, so that their changes to the weights count."""

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        net.batch_statistics = BatchStatistics(net)
        if net.run.finished:  # A checkpoint of the last epoch has been loaded.
            raise Finished

    def on_batch_end(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if training:
            net.end_step()

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        net.run.end_epoch()
        if net.run.finished:
            net.skip_remaining_steps(net.run)
            raise Finished

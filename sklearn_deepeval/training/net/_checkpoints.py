"""What skorch's `Checkpoint` and `LoadInitState` need to resume a fit as if it had never stopped.

They save the weights, the optimiser and the history. The rest of a fit's state travels in the
optimiser's file, and the history is marked with a fingerprint of the fit that wrote it.
"""

import os
import uuid
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import joblib
import torch
from skorch.callbacks import Callback, Checkpoint, LRScheduler
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from ...inputs import sample_indices
from ...nn import restore_streams, stream_states
from .._devices import is_cuda
from .._spec import JobSpec
from .._state import freeze, frozen_names

_KEY = "sklearn_deepeval"
_MEASURED = "train_loss", "valid_loss", "valid_accuracy", "learning_rate"


class Checkpoints(Callback):
    def initialize(self) -> "Checkpoints":
        self.stage_ = "starting"
        # Fits in other processes may write the same files, so `load_best` reads these instead.
        self.saved_: dict[Any, tuple[int, dict[str, Tensor]]] = {}  # epoch and weights, by file
        self.final_state_: dict[str, Any] | None = None
        return self

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.stage_ = "training"
        for _, callback in net.callbacks_:
            if isinstance(callback, LRScheduler) and net.history:
                _replay_schedule(net, callback)

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        if len(self.saved_) > len(keepers := _keepers(net)):  # File names may change by epoch.
            latest = {keeper.get_formatted_files(net)["f_params"] for keeper in keepers}
            self.saved_ = {file: saved for file, saved in self.saved_.items() if file in latest}

    def end_training(self, net: Any) -> None:
        """Call it before the best weights are restored."""
        self.stage_ = "ended"
        self.final_state_ = _training_state(net) if net.job.callbacks else None

    def save(
        self, net: Any, save: Callable[..., None], safetensors: bool, files: dict[str, Any]
    ) -> None:
        self._remember(net, files.get("f_module"))  # as a Checkpoint names its `f_params`
        if net.history and net.history[0]["batches"] and "f_history" in files:
            net.history[0]["batches"][0].setdefault(_KEY, _fingerprint(net.job))

        def add_state(optimizer: Any, saved: dict[str, Any]) -> None:
            saved[_KEY] = self.final_state_ or _training_state(net)

        def lay_out(module: Any, saved: dict[str, Any], *unused: Any) -> None:
            # safetensors takes neither kernels with channels last nor shared memory.
            saved.update({name: x.contiguous().clone() for name, x in saved.items()})

        with ExitStack() as hooks:
            hooks.enter_context(net.optimizer_.register_state_dict_post_hook(add_state))
            if safetensors:
                hooks.enter_context(net.module_.register_state_dict_post_hook(lay_out))
            for name, file in files.items():
                try:
                    _write_whole(file, lambda f: save(use_safetensors=safetensors, **{name: f}))  # noqa: B023
                except Exception as error:  # skorch's callbacks would hide it.
                    warnings.warn(f"{file} could not be saved: {error!r}", stacklevel=1)
                    raise

    def load(self, net: Any, load: Callable[..., None], options: dict[str, Any]) -> None:
        checkpoint: Any = options.get("checkpoint")
        if self.stage_ == "ended" and checkpoint in _keepers(net):
            if saved := self.saved_.get(checkpoint.get_formatted_files(net)["f_params"]):
                net.run.best_epoch = saved[0]
                net.module_.load_state_dict(saved[1])
            return
        if checkpoint is not None and checkpoint.f_history is None and not net.history:
            raise ValueError(
                "LoadInitState finds a checkpoint's files by its history, but the checkpoint has "
                "f_history=None. Leave f_history at its default."
            )
        state: dict[str, Any] = {}
        with net.optimizer_.register_load_state_dict_pre_hook(
            lambda optimizer, saved: state.update(saved.pop(_KEY, {}))
        ):
            load(**options)
        if self.stage_ != "starting":
            return
        if net.history and net.history[0]["batches"][0].get(_KEY) == _fingerprint(net.job):
            if checkpoint is not None:
                self._remember(net, checkpoint.get_formatted_files(net)["f_params"])
            _resume(net, state)
            return
        if net.history:
            warnings.warn(
                "The checkpoint comes from a fit with other rows or parameters, so this fit starts "
                "at epoch 1, from its weights. In a search or cross-validation, those weights have "
                "seen validation rows: remove LoadInitState there.",
                stacklevel=1,
            )
        net.initialize_history().initialize_optimizer()

    def _remember(self, net: Any, file: Any) -> None:
        if file is not None and self.stage_ != "ended" and _keepers(net):
            epoch = len(net.history) - len(net.job.earlier_epochs)
            self.saved_[file] = epoch, _copy(net.module_.state_dict())


def _keepers(net: Any) -> list[Checkpoint]:
    return [c for _, c in net.callbacks_ if isinstance(c, Checkpoint) and c.load_best]


def _copy(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in tensors.items()}


def _write_whole(file: Any, write: Callable[[Any], None]) -> None:
    """A crash, or another process, never finds a file half written."""
    if not isinstance(file, str | os.PathLike):
        return write(file)
    partial = Path(f"{os.fspath(file)}.{uuid.uuid4().hex}.partial")
    try:
        write(str(partial))
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _fingerprint(job: JobSpec) -> str:
    """The same for a fit that is run again, also with another `max_epochs` or on another device."""
    train, plan, optimizer = job.train, job.plan, job.plan.optimizer
    inputs = train.inputs[sample_indices(train.rows, 32)].round(3).tobytes()
    settings = plan.seed, plan.batch_size, optimizer.name, optimizer.arguments(), job.objective.key
    layers = [
        (name, type(x).__name__, getattr(x, "p", 0)) for name, x in job.module.named_modules()
    ]
    data = inputs, train.y, train.rows, train.weights[train.rows]
    return joblib.hash((data, repr(settings), repr(layers), _criterion_settings(job.criterion)))


def _criterion_settings(criterion: Any) -> str:
    fields = {} if criterion is None else vars(criterion) | criterion.state_dict()
    plain = {name: x for name, x in fields.items() if isinstance(x, int | float | str | Tensor)}
    functions = [getattr(x, "func", x) for x in fields.values() if callable(x)]
    parts = [getattr(x, "__qualname__", type(x).__name__) for x in functions]
    parts += [] if criterion is None else map(_criterion_settings, criterion.children())
    return repr((type(criterion).__name__, plain | {"training": None}, *parts))


def _training_state(net: Any) -> dict[str, Any]:
    run, average = net.run, net.average
    return {
        "epoch": len(run.history),
        "first_loss": run.first_loss,
        "weights": _copy(net.module_.state_dict()),
        "best_weights": run.best_weights,
        "average": average.average,
        "latest": average.latest,
        "frozen": frozen_names(net.module_),
        "streams": stream_states(net.module_),
        "generator": torch.get_rng_state(),
        "cuda_generator": torch.cuda.get_rng_state() if is_cuda(net.device) else None,
    }


def _resume(net: Any, state: dict[str, Any]) -> None:
    """The weights and the history have been loaded, and with `state` the optimiser too."""
    run, average = net.run, net.average
    for row in net.history:
        run.record({name: row[name] for name in _MEASURED if name in row})
    net.step = average.step = len(run.history) * net.n_batches
    net.control.advance(net.step)
    if state.get("epoch") == len(run.history):
        net.module_.load_state_dict(state["weights"])
        run.first_loss, run.best_weights = state["first_loss"], state["best_weights"]
        average.average, average.latest = state["average"], state["latest"]
        freeze(net.module_, state["frozen"])
        restore_streams(net.module_, state["streams"])
        torch.set_rng_state(state["generator"].cpu())
        if is_cuda(net.device) and state.get("cuda_generator") is not None:
            torch.cuda.set_rng_state(state["cuda_generator"].cpu())
    else:  # The loaded weights are the only ones that can be kept.
        run.first_loss, run.best_epoch = run.history[0]["train_loss"], len(run.history)
        average.average = [tensor.clone() for tensor in average.live]
    run.hold_best()


def _replay_schedule(net: Any, callback: LRScheduler) -> None:
    """Bring a user's scheduler to where the epochs so far had left it."""
    for group in net.optimizer_.param_groups:
        group["lr"] = group["initial_lr"]
    callback.lr_scheduler_ = scheduler = callback.policy_(net.optimizer_, **callback.kwargs)
    net.optimizer_.step(lambda: 0.0)  # It has no gradients yet, but a scheduler wants it first.
    if not isinstance(scheduler, ReduceLROnPlateau):
        n_batches = net.step + (net.job.plan.stream_step or 0)
        for _ in range(n_batches if callback.step_every == "batch" else len(net.history)):
            scheduler.step()
    elif callback.step_every == "epoch" and isinstance(callback.monitor, str):
        for row in net.history:
            scheduler.step(row[callback.monitor])

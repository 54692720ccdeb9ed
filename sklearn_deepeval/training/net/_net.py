"""The plain skorch net: autograd, a torch criterion, a torch optimiser, and any callbacks."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from sklearn.base import ClassifierMixin, RegressorMixin
from skorch.callbacks import EpochTimer, LoadInitState, LRScheduler
from skorch.utils import to_tensor
from torch import Tensor

from ...fusion import Control
from ...nn import frozen_parts
from .._batches import Batch
from .._devices import capture_lock, is_cuda
from .._run import Run
from .._spec import JobSpec
from .._state import State, Trained, convert_leaves, export_moments, frozen_names, import_moments
from .._trainer import Trainer
from .._weight_average import averaged_tensors
from ..objectives import Criterion, batch_loss
from ..optimizers import RuleOptimizer, follow_schedule, hidden_matrices
from ._callbacks import EndOfStep, Record, Schedule, callback_of
from ._checkpoints import Checkpoints
from ._cuda_epochs import CudaEpochs


class Net(Trainer):
    """It reads encoded rows, and predicts on the scale of the encoded targets."""

    def __init__(self, jobs: Sequence[JobSpec], control: Control) -> None:
        (job,) = jobs
        super().__init__(
            jobs,
            control,
            module=job.module,
            criterion=Criterion(job.objective) if job.criterion is None else job.criterion,
            optimizer=job.plan.optimizer.kind,
            predict_nonlinearity=job.objective.link,
            iterator_valid__generator=torch.Generator(),  # or predicting would draw from the fit's
        )
        self.run, self.batch = self.runs[0], Batch()
        self.checkpoints = Checkpoints()
        self.lead: dict[str, Any] = {}
        self.correct_weight = self.latest_rate = 0.0
        self._frozen_parts = frozen_parts(job.module)
        self._has_user_scheduler = any(
            isinstance(callback_of(item), LRScheduler) for item in job.callbacks
        )
        self._cuda_epochs = CudaEpochs(self) if is_cuda(self.device) else None
        # Under autocast, cuDNN may run recurrent layers in float16, which needs loss scaling.
        has_cudnn_rnn = is_cuda(self.device) and any(
            isinstance(layer, torch.nn.RNNBase) for layer in job.module.modules()
        )
        self._uses_bfloat16 = job.plan.bfloat16 and not has_cudnn_rnn
        # A state is loaded before any callback reads the history. A fit that goes on from its own
        # weights has newer ones than a file does.
        loaders = [item for item in job.callbacks if isinstance(callback_of(item), LoadInitState)]
        others = [item for item in job.callbacks if item not in loaders]
        self.callbacks = [
            *([] if job.state.step else loaders),
            *others,
            ("deepeval_checkpoints", self.checkpoints),
            ("deepeval_end_of_step", EndOfStep()),
        ]

    def get_default_callbacks(self) -> list[Any]:
        """These run before the user's."""
        callbacks = [("epoch_timer", EpochTimer()), ("deepeval_record", Record())]
        if not self._has_user_scheduler:
            callbacks.append(("deepeval_schedule", Schedule()))
        return callbacks

    def initialize_optimizer(self) -> "Net":
        settings = self.job.plan.optimizer
        hidden = hidden_matrices(self.module_) if settings.kind == "muon" else set()
        self.optimizer_ = settings.build(
            self.get_all_learnable_params(), hidden, is_seen=bool(self.job.callbacks)
        )
        if isinstance(self.optimizer_, RuleOptimizer) and self._uses_bfloat16:
            self.optimizer_.matmul_dtype = torch.bfloat16
        for group in self.optimizer_.param_groups:
            group["initial_lr"] = group["lr"]  # A scheduler that starts after an epoch needs it.
        moments = self.job.state.moments_for(settings.name)
        import_moments(self.optimizer_, self.module_.named_parameters(), moments)
        return self

    def initialize_history(self) -> "Net":
        super().initialize_history()
        self.history.extend({**row, "batches": [{}]} for row in self.job.earlier_epochs)
        return self

    def train(self) -> list[Trained | Exception]:
        try:
            return super().train()
        except Exception as error:
            if self.job.valid is None and "valid_" in str(error):
                raise ValueError(
                    f"A callback needs validation rows ({error}), and this fit has none. Pass "
                    "X_val and y_val, or early_stopping=True."
                ) from error
            raise
        finally:
            self._release_device_memory()

    def _release_device_memory(self) -> None:
        """Without waiting for the garbage collector, and in what the user's callbacks keep."""
        if self._cuda_epochs is None:
            return
        self._cuda_epochs.release_graphs()
        self.job.module.zero_grad()
        fitted: list[Any] = []
        for item in self.job.callbacks:
            fitted += [x for name, x in vars(callback_of(item)).items() if name.endswith("_")]
        if optimizer := vars(self).get("optimizer_"):  # A scheduler keeps it.
            fitted.append(optimizer.state)
            vars(optimizer).pop("_batched_muon", None)
        convert_leaves(fitted, Tensor, lambda x: setattr(x, "data", x.data.cpu()))
        self.checkpoints.initialize()
        self.run.best_weights = None
        for name in "average", "batch", "batch_statistics":
            self.__dict__.pop(name, None)

    def run_single_epoch(
        self, iterator: Any, training: bool, prefix: str, step_fn: Any, **fit_params: Any
    ) -> None:
        epochs = self._cuda_epochs
        with epochs.seed_random_layers() if epochs else nullcontext():
            if epochs is None or iterator is None or epochs.has_batch_callbacks():
                super().run_single_epoch(iterator, training, prefix, step_fn, **fit_params)
            else:
                epochs.run_epoch(training, prefix)

    def schedule_rates(self, step: int) -> list[float]:
        """Set and return each parameter group's learning rate for `step` of this fit."""
        groups = self.optimizer_.param_groups
        if not self._has_user_scheduler:
            factor = self.job.plan.rate_factor(step, self.n_batches)
            for group in groups:
                follow_schedule(group, factor)
        self.latest_rate = groups[0]["lr"]
        return [group["lr"] for group in groups]

    def end_step(self) -> None:
        """Count a training step. After an epoch's last, prepare the module for validation."""
        self.count_step()
        if self.step % self.n_batches == 0:
            self.average.show()
            is_monitored = self.job.valid is not None or self.job.callbacks
            if is_monitored or self.step == self.job.n_steps:
                self.batch_statistics.measure(self)

    def sum_correct_weights(self, outputs: Tensor, batch: Batch) -> Tensor:
        """Return the total weight of the rows that a classifier's `outputs` get right."""
        hits = self.job.objective.hits(outputs, batch[1])  # type: ignore[attr-defined]
        return (hits if batch.weights is None else hits * batch.weights).sum()

    def batches(self, training: bool) -> Iterator[Batch]:
        return self.samplers[training][0].batches(self.epoch, self.device)

    def on_batch_begin(self, net: Any, batch: Any = None, **kwargs: Any) -> None:
        self.check_cancelled()
        self.batch = batch
        super().on_batch_begin(net, batch=batch, **kwargs)

    def infer(self, x: Any, **fit_params: Any) -> Tensor:
        x = to_tensor(x, device=self.device).float()
        for part in self._frozen_parts:  # skorch has switched the whole module to training.
            part.eval()
        # Each weight is cast once a step, so a cache could only go stale.
        enabled = self._uses_bfloat16
        with (
            capture_lock if self.job.has_user_module and x.is_cuda else nullcontext(),
            torch.autocast(x.device.type, torch.bfloat16, enabled=enabled, cache_enabled=False),
        ):
            return self.module_(x).float()

    def get_loss(
        self, y_pred: Tensor, y_true: Any, X: Any = None, training: bool = False
    ) -> Tensor:
        weights = self.batch.weights if self.batch and y_true is self.batch[1] else None
        y_true = to_tensor(y_true, device=self.device)
        return batch_loss(self.criterion_, self.job.objective, y_pred, y_true, weights)

    def save_params(self, use_safetensors: bool = False, **files: Any) -> None:
        self.checkpoints.save(self, super().save_params, use_safetensors, files)

    def load_params(self, **options: Any) -> None:
        self.checkpoints.load(self, super().load_params, options)

    def averaged(self) -> list[Tensor]:
        return list(averaged_tensors(self.module_).values())

    def result(self, run: Run) -> Trained | Exception:
        state = State(
            step=self.job.state.step + self.step,
            optimizer=self.job.plan.optimizer.name,
            moments=export_moments(self.optimizer_, self.module_.named_parameters()),
            lead=self.lead,
            frozen=frozen_names(self.module_),
        )
        return run.result(state)


class RegressorNet(RegressorMixin, Net):
    pass


class ClassifierNet(ClassifierMixin, Net):
    @property
    def classes_(self) -> np.ndarray:
        return np.arange(self.job.objective.n_outputs)

    def predict(self, X: Any) -> np.ndarray:
        return self.job.objective.decide(self.forward(X).numpy())  # type: ignore[attr-defined]

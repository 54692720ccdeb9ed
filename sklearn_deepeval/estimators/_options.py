"""The parameters and fitted attributes that every network has."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import nn

from ..training.optimizers import NAMED
from ._nested import NestedParameters
from ._parameters import (
    AUTO,
    BOOLEAN,
    NONE,
    declared,
    fitted,
    instance,
    one_of,
    parameter,
    real,
    subclass,
    whole,
)


@declared
class Options(NestedParameters):
    max_epochs: int | str = parameter(
        default="auto",
        rule=whole(1) | AUTO,
        doc="""Passes over the training rows. The learning rate warms up over the first tenth of
        them, and then falls to zero. "auto" makes more passes over fewer rows.""",
    )
    batch_size: int | str = parameter(
        default="auto",
        rule=whole(1) | AUTO,
        doc="""The most rows in a step. An epoch's batches are made equal, to within a row. "auto"
        grows with the data.""",
    )
    learning_rate: float | str = parameter(
        default="auto",
        rule=real(0, brackets="()") | AUTO,
        doc="The optimiser's peak learning rate.",
    )
    weight_decay: float | str = parameter(
        default="auto",
        rule=real(0) | AUTO,
        doc="The optimiser's weight decay: decoupled in AdamW and Muon, and an L2 penalty in SGD.",
    )
    optimizer: str | type[torch.optim.Optimizer] = parameter(
        default="auto",
        rule=one_of("auto", *NAMED) | subclass(torch.optim.Optimizer, "a torch optimiser's class"),
        doc="""How steps are taken. "auto" is AdamW, or Muon for a small image network. "muon" takes
        the hidden matrices and kernels, and leaves the rest to AdamW. "sgd" has a momentum of 0.9.
        A fit with a class does not share a stack.""",
    )
    optimizer_params: Mapping[str, Any] | None = parameter(
        default=None,
        rule=instance(Mapping, "dict") | NONE,
        doc="""Further arguments of the optimiser. `get_params` and `set_params` show each as
        `optimizer__name`.""",
    )
    early_stopping: bool | str = parameter(
        default="auto",
        rule=BOOLEAN | AUTO,
        doc="""Whether to stop when the validation loss stops falling, and restore the best epoch.
        "auto" does where there are rows enough, or `X_val` is given. With False, every row is
        trained on for exactly `max_epochs`.""",
    )
    validation_fraction: float | str = parameter(
        default="auto",
        rule=real(0, 1, "()") | AUTO,
        doc="""The share of rows set aside for early stopping: stratified, and with `groups` whole.
        "auto" is a tenth, or for an MLP on a small table up to a fifth.""",
    )
    validation_shuffle: bool | str = parameter(
        default=True,
        rule=BOOLEAN,
        doc="False sets aside the last rows instead, as rows in time order need.",
    )
    n_iter_no_change: int | str = parameter(
        default="auto",
        rule=whole(1) | AUTO,
        doc="Epochs without a lower validation loss before training stops.",
    )
    warm_start: bool = parameter(
        default=False,
        rule=BOOLEAN,
        doc="""Whether `fit` goes on from the fitted weights and the optimiser's state, with
        the encoding and the classes of the first fit, and a new schedule. With fewer rows than
        before, the learning rate is smaller in proportion, unless you have changed it.""",
    )
    device: str | torch.device = parameter(
        default="auto",
        rule=instance(str | torch.device, "str or torch.device"),
        doc="""Where to train and predict. "auto" is the CPU. `module_` is always on the CPU, and a
        model predicts there if its device is absent.""",
    )
    precision: str = parameter(
        default="auto",
        rule=one_of("auto", "float32", "bfloat16"),
        doc="""The format of training's matrix products. "auto" is bfloat16 for a large network on
        a device that has it. Weights and predictions are float32 either way.""",
    )
    skorch_callbacks: Sequence[Any] | None = parameter(
        default=None,
        rule=instance(list | tuple, "list of skorch callbacks") | NONE,
        doc="""They see encoded rows and targets. `get_params` and `set_params` show their
        parameters as `skorch_callbacks__name__parameter`. A fit with callbacks does not share a
        stack.""",
    )
    random_state: int | np.random.RandomState | None = parameter(
        default=0,
        rule=whole(0) | instance(np.random.RandomState, "RandomState") | NONE,
        doc="""Seeds the weights, batches, dropout and validation rows. It is fixed by default, so
        that the noise of seeds does not choose among candidates.""",
    )
    verbose: int = parameter(
        default=0, rule=whole(0) | BOOLEAN, doc="If not 0, print a line for each epoch."
    )

    module_: nn.Module = fitted(
        kind="torch.nn.Module", doc="The network in eval mode, from encoded rows to outputs."
    )
    history_: pd.DataFrame = fitted(
        kind="DataFrame",
        doc="""A row an epoch: `epoch` (from 1), `train_loss`, `learning_rate` and, with validation
        rows, `valid_loss` and a classifier's `valid_accuracy`. A named loss of a regressor is
        measured on scaled targets.""",
    )
    loss_curve_: list[float] = fitted(kind="list of float", doc="The training loss by epoch.")
    n_iter_: int = fitted(kind="int", doc="The number of epochs run.")
    best_epoch_: Any = fitted(
        kind="int", doc="The epoch whose weights were kept: the last, without early stopping."
    )
    n_parameters_: int = fitted(kind="int", doc="The number of trainable parameters.")
    max_epochs_: int = fitted(kind="int", doc="The value of `max_epochs` that was used.")
    batch_size_: int = fitted(kind="int", doc="The value of `batch_size` that was used.")
    learning_rate_: float = fitted(kind="float", doc="The value of `learning_rate` that was used.")
    weight_decay_: float = fitted(kind="float", doc="The value of `weight_decay` that was used.")
    n_features_in_: int = fitted(kind="int", doc="The size of the second axis of X.")
    feature_names_in_: NDArray[Any] = fitted(
        kind="ndarray of str", doc="The column names of X, if it had any."
    )

"""What a family of networks, and a task, must supply for a fit."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from numpy.typing import NDArray
from torch import Tensor, nn

from ..inputs import Indices, TargetSchema
from ..nn import initialize, outline
from ..training import Job, State
from ..training.objectives import Objective
from ._holdout import HoldoutSplitter
from ._options import Options
from ._parameters import declared, private

MAX_PARAMETERS = 250_000_000

Blueprint = dict[str, Any]


@dataclass(frozen=True)
class Description:
    """What is learned before training starts. With the weights, it is the fitted model."""

    features: dict[str, Any]  # `n_features_in_` and any `feature_names_in_`
    encoder: Any
    objective: Objective
    blueprint: Blueprint  # The architecture's arguments, as plain values.
    target_schema: TargetSchema = field(default_factory=dict)


class Recipe(NamedTuple):
    """What "auto" means for a family under AdamW, at some size of data; or what a fit used."""

    max_epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    n_iter_no_change: int


class Built(NamedTuple):
    module: nn.Module
    row_cost: float  # multiplications in one row's forward pass, roughly
    samples: bool = False  # whether it draws from torch's global generator even in eval mode


@dataclass(frozen=True)
class Fitted:
    """All that a fitted estimator knows, beside its `module_` and its history."""

    description: Description
    recipe: Recipe
    n_rows: int  # on which the weights rest
    full_rate: float  # the learning rate, before any reduction for a small update
    states: list[State]  # one for each network
    row_cost: float
    samples: bool
    form: dict[str, Any] | None = None  # the `shape` of a row of X, and its `dtype`


@declared
class Family(Options, metaclass=ABCMeta):
    """These members read the parameters and their arguments. None of them changes the estimator."""

    _fitted: Fitted = private()

    # The family.

    _architecture: ClassVar[Callable[..., nn.Module]]  # Called with the blueprint.
    _has_user_module: ClassVar[bool] = False
    _averages_weights: ClassVar[bool] = False  # when stopping early
    _rehearses: ClassVar[bool] = False  # to choose `max_epochs`, when not stopping early
    # Parameters that change neither the split, the encoding nor `_start`. Under `fused()`, fits
    # that differ only in these share all three. With None, no fits do.
    _not_in_preparation: ClassVar[frozenset[str] | None] = None

    @abstractmethod
    def _read(self, X: Any, encoder: Any) -> Any:
        """X, validated and unscaled, with a `shape`. The encoder is None until one is learned."""

    @abstractmethod
    def _fit_encoder(self, X: Any, rows: Indices) -> Any:
        """An `inputs.Encoder` that has learned from those rows alone."""

    @abstractmethod
    def _layout(self, encoder: Any, n_outputs: int, n_rows: int, seed: int) -> Blueprint:
        """The part of the blueprint that the first fit settles, constants included."""

    @abstractmethod
    def _layers(self) -> Blueprint:
        """The part of the blueprint that the parameters give."""

    @abstractmethod
    def _recipe(self, description: Description, n_rows: int) -> Recipe:
        """The defaults for this many training rows."""

    def _stream_recipe(self, recipe: Recipe, unexplained: float | None) -> Recipe:
        """For `partial_fit`. `unexplained` is the recent training loss over a constant's."""
        return recipe

    def _compares_columns(self, X: Any, read: Any, encoder: Any, features: dict[str, Any]) -> bool:
        """Whether X must have the columns that the first fit had."""
        return True

    def _build(self, description: Description, seed: int) -> Built:
        module = outline(type(self)._architecture, description.blueprint)
        n_weights = sum(weight.numel() for weight in module.parameters())
        if (n_parameters := self._n_networks() * n_weights) > MAX_PARAMETERS:
            raise ValueError(
                f"The network would have {n_parameters:,} parameters, and the limit is "
                f"{MAX_PARAMETERS:,}. Choose smaller layers, or fewer features or classes."
            )
        return Built(initialize(module, seed), n_weights)

    def _start(self, job: Job, description: Description, splitter: HoldoutSplitter) -> None:
        """Set whatever a new module takes from its training rows before the first step."""

    def _splits_to_start(self, blueprint: Blueprint) -> bool:
        """Whether `_start` divides the training rows."""
        return False

    def _resized(self, encoder: Any) -> Blueprint:
        """What changes in the first fit's blueprint, now that the encoder has been extended."""
        return {}

    def _carried_over(
        self, module: nn.Module, state: State, old: Blueprint, new: Blueprint
    ) -> tuple[dict[str, Tensor], State]:
        """A fitted module's weights and state, for a module of the new blueprint."""
        return module.state_dict(), state

    def _stack_key(self, blueprint: Blueprint) -> Hashable | None:
        """Equal in networks that can train as one stack; None if this one never can."""
        return None

    def _get_min_holdout_rows(self, X: Any) -> int:
        return 200

    def _auto_optimizer(self) -> tuple[str, dict[str, Any]]:
        """Its name, and arguments in place of its usual ones."""
        return "adamw", {}

    def _auto_fraction(self, n_rows: int) -> float:
        return 0.1

    def _shuffles_validation(self, X: Any, y: NDArray[Any]) -> bool:
        return bool(self.validation_shuffle)

    def _n_networks(self) -> int:
        return 1

    def _scales_targets(self) -> bool:
        return True

    def _family_attributes(self, description: Description) -> dict[str, Any]:
        """Its own fitted attributes."""
        return {}

    # The task.

    @abstractmethod
    def _read_targets(self, y: Any, name: str, schema: TargetSchema) -> NDArray[Any]: ...

    @abstractmethod
    def _fit_objective(
        self, y: NDArray[Any], weights: NDArray[Any], rows: Indices, classes: Any
    ) -> Objective:
        """Learned from those rows. `classes` are those given to `partial_fit`."""

    @abstractmethod
    def _continued_objective(self, objective: Any, classes: Any) -> Objective:
        """The first fit's objective under today's parameters, or an error if they conflict."""

    @abstractmethod
    def _criterion(self) -> nn.Module | None:
        """A new instance of the user's criterion, if there is one."""

    def _strata(self, y: NDArray[Any]) -> NDArray[Any] | None:
        return None

    def _class_weights(
        self, objective: Any, y: NDArray[Any], weights: NDArray[Any]
    ) -> Callable[[Any], Any]:
        """A function from y to factors on its weights, given the training rows."""
        return lambda y: 1.0

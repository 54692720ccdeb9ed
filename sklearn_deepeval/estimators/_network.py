"""The methods of every network: `fit`, `partial_fit`, and running the fitted module."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.callback import CallbackSupportMixin
from sklearn.utils.metadata_routing import AutoRequestMixin, MetadataRouter
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.export import ExportedProgram

from .. import fusion, training
from ..inputs import EncodedData, align_targets, report_drift
from ..training import Trained
from ._attributes import fitted_attributes, members
from ._calibration import calibrate_quantiles
from ._export import export, form_of
from ._family import Family
from ._fold import Earlier, Request
from ._history import join_histories
from ._monitoring import HookArguments, route_to_callbacks, train_and_report
from ._parameters import check_parameters, declared
from ._preparation import Prepared, prepare
from ._reading import read_data, read_inputs
from ._rehearsal import rehearsed
from .saving import restore, save


@declared
class Network(fusion.Fusible, AutoRequestMixin, CallbackSupportMixin, Family):
    __metadata_request__fit: ClassVar = {"groups": True}  # As splitters do: ignoring them leaks.

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        **callback_params: Any,
    ) -> Self:
        """Train the network. If that fails, the estimator is left as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The inputs, unscaled.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Any labels, an indicator matrix of several labels, or one or several numbers.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the loss. A row of weight zero has no influence.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group are never on both sides of the split for early stopping.
        X_val, y_val, sample_weight_val : array-like, default=None
            Validation rows, in place of rows set aside from X. With `early_stopping=False` they
            are only monitored.
        **callback_params : dict
            Metadata that a callback from `set_callbacks` requests. It needs metadata routing.

        Returns
        -------
        self
        """
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("Validation rows need both X_val and y_val. Pass both, or neither.")
        validation = None if X_val is None else (X_val, y_val, sample_weight_val)
        metadata = {"sample_weight": sample_weight, "groups": groups}
        metadata |= {"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val}
        hooks = route_to_callbacks(self, "fit", X, y, metadata, callback_params)
        return self._train(X, y, sample_weight, hooks, groups=groups, validation=validation)

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **callback_params: Any,
    ) -> Self:
        """Train for one epoch on these rows, going on from any earlier fit and its optimiser.

        The first rows settle the encoding, so they should be typical. No rows are set aside, and
        `module_` holds an average of the latest weights. If the call fails, the estimator is left
        as it was.

        Parameters
        ----------
        X, y : array-like
            As in `fit`.
        classes : array-like of shape (n_classes,), default=None
            All the labels that y will ever hold. A classifier needs them at the first call.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the loss, against the other rows of this call.
        **callback_params : dict
            As in `fit`.

        Returns
        -------
        self
        """
        self._check_stream(y, classes)
        metadata = {"sample_weight": sample_weight}
        hooks = route_to_callbacks(self, "partial_fit", X, y, metadata, callback_params)
        return self._train(X, y, sample_weight, hooks, streams=True, classes=classes)

    def get_metadata_routing(self) -> MetadataRouter:
        """The routing to callbacks, and this network's requests, which include validation data."""
        request = Family.get_metadata_routing(self)
        request.fit.add_auto_request("X_val", "y_val", "sample_weight_val")
        return super().get_metadata_routing().add_self_request(request)

    def _check_stream(self, y: Any, classes: Any) -> None:
        if classes is not None:
            raise ValueError("A regressor has no classes. For weights, pass sample_weight=.")

    def _train(
        self,
        X: Any,
        y: Any,
        weights: Any,
        hooks: HookArguments,
        streams: bool = False,
        **options: Any,
    ) -> Self:
        """Read, describe, make jobs, train, and only then set the fitted attributes."""
        check_parameters(self)
        earlier, known = None, None
        if (streams or self.warm_start) and self.__sklearn_is_fitted__():
            earlier = Earlier(self._fitted, members(self), self.history_)
            known = self._fitted.description
        with training.own_modes():
            data = read_data(self, X, y, weights, known)
            request = Request(data, earlier, streams=streams, **options)
            # A thread that has used several cores keeps a team of threads for as long as it waits.
            with nullcontext() if fusion.shared_work() is None else training.torch_threads(1):
                fitted, jobs, _, whole = self._prepare(request)
            fitted = replace(fitted, form=form_of(X, data.X))

            def attributes_of(results: list[Trained]) -> dict[str, Any]:
                calibrated = calibrate_quantiles(fitted, jobs, results)
                results = results if whole is None else [whole(result) for result in results]
                return fitted_attributes(
                    self,
                    replace(calibrated, states=[result.state for result in results]),
                    [result.module for result in results],
                    *join_histories(results, None if earlier is None else earlier.history),
                )

            attributes = train_and_report(self, jobs, attributes_of, hooks)
        self.__dict__.pop("feature_names_in_", None)  # This X may have none.
        self.__dict__.update(attributes)
        return self

    def _prepare(self, request: Request) -> Prepared:
        return rehearsed(self, request, prepare(self, request))

    def encode(self, X: Any) -> NDArray[np.float32]:
        """The rows of X as `module_` reads them, in one array."""
        inputs = self._inputs(X)
        return inputs[np.arange(len(inputs))]

    def export(self, X: Any = None) -> ExportedProgram:
        """The fitted model as a `torch.export` program, which runs without this library.

        The program takes a tensor of any number of rows, and returns what `predict_proba` or a
        regressor's `predict` does. Its input is unscaled, and laid out as X was in `fit`. Image
        files become uint8 of shape (rows, height, width, 3). For a table with categories, times or
        text, its input is `encode(X)`, and is named "encoded".

        Parameters
        ----------
        X : array-like, default=None
            Some rows, if the program is to take their dtype and their shape instead.

        Returns
        -------
        torch.export.ExportedProgram
        """
        check_is_fitted(self)
        if X is None:
            return export(self.module_, self._fitted, self._fitted.form)
        self._inputs(X)  # It checks them.
        read = self._read(X, self._fitted.description.encoder)
        return export(self.module_, self._fitted, form_of(X, read))

    def _inputs(self, X: Any) -> EncodedData:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        description = self._fitted.description
        inputs = description.encoder.encode(read_inputs(self, X, description)[0])
        report_drift(inputs)
        return inputs

    def _parse_targets(self, y: Any) -> Any:
        schema = dict(self._fitted.description.target_schema)
        y = align_targets(y, schema)
        return self._read_targets(y, "y", schema) if "notations" in schema else y

    def _predict(self, X: Any, finish: Callable[[Any, Tensor], Tensor]) -> NDArray[Any]:
        """`finish` is given the objective, and the module's outputs for a batch."""
        module, inputs, row_cost = self._predictor(self._inputs(X))
        seed = self._fitted.description.blueprint.get("seed", 0)
        device = training.select_inference_device(self.device)
        samples, objective = self._fitted.samples, self._objective
        with training.borrow_global_generator(seed, device) if samples else nullcontext():
            return training.predict(
                module, inputs, row_cost, objective.n_outputs, partial(finish, objective), device
            )

    def _predictor(self, inputs: EncodedData) -> tuple[nn.Module, EncodedData, float]:
        """The module to run for these inputs, what it is to read, and its multiplications a row."""
        return self.module_, inputs, self._fitted.row_cost * len(self._fitted.states)

    def _settings_for_equal_updates(self, n_rows: int, all_rows: int) -> dict[str, Any]:
        recipe, stops = self._fitted.recipe, "valid_loss" in self.history_
        stretch = math.ceil(all_rows / recipe.batch_size) / math.ceil(n_rows / recipe.batch_size)
        settings = {
            "batch_size": recipe.batch_size,
            "learning_rate": recipe.learning_rate,
            "weight_decay": recipe.weight_decay,
            "early_stopping": stops,
        }
        # Like early stopping, a rehearsal must act at every size.
        if stops or not (self._rehearses and self.max_epochs == "auto"):
            settings["max_epochs"] = round(recipe.max_epochs * stretch)
        if isinstance(self.n_iter_no_change, Integral):
            settings["n_iter_no_change"] = round(self.n_iter_no_change * stretch)
        return settings

    @property
    def _objective(self) -> Any:
        return self._fitted.description.objective

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "module_")

    def __getstate__(self) -> dict[str, Any]:
        return save(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore(self, state)

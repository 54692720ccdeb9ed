"""Parameters inside parameters, as `get_params`, `set_params` and a search's grid name them."""

import copy
from collections.abc import Mapping
from typing import Any, Self

from sklearn.base import BaseEstimator
from skorch.callbacks import Callback

from ..training.net import callback_of

_CALLBACKS = "skorch_callbacks"


class NestedParameters(BaseEstimator):
    """`optimizer__x` is an entry of `optimizer_params`, and `module__x` one of `module_params`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters and, if `deep`, those of the optimiser, the module and the callbacks."""
        params = super().get_params(deep)
        if not deep:
            return params
        for owner, stored in self._dicts().items():
            params |= {f"{owner}__{name}": value for name, value in stored.items()}
        for name, callback in self._named_callbacks().items():
            own = callback.get_params() if isinstance(callback, Callback) else {}
            params |= {f"{_CALLBACKS}__{name}__{key}": value for key, value in own.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A nested one replaces the dict or list that holds it with a copy."""
        prefixes = tuple(f"{owner}__" for owner in (*self._dicts(), _CALLBACKS))
        nested = {key: params.pop(key) for key in list(params) if key.startswith(prefixes)}
        super().set_params(**params)
        for key, value in nested.items():
            owner, _, name = key.partition("__")
            if owner == _CALLBACKS:
                self._set_in_callback(name, value)
            elif name not in (stored := self._dicts()[owner]) or stored[name] is not value:
                setattr(self, f"{owner}_params", {**stored, name: value})
        return self

    def _dicts(self) -> dict[str, Mapping[str, Any]]:
        return {
            name.removesuffix("_params"): stored if isinstance(stored, Mapping) else {}
            for name, stored in vars(self).items()
            if name in ("module_params", "optimizer_params")
        }

    def _named_callbacks(self) -> dict[str, Any]:
        """By skorch's names for them: the user's, or else the class's, numbered if it is shared."""
        items = getattr(self, _CALLBACKS)
        items = items if isinstance(items, list | tuple) else []
        names = [x[0] if isinstance(x, tuple | list) else type(x).__name__ for x in items]
        unique = [
            name if names.count(name) == 1 else f"{name}_{names[: i + 1].count(name)}"
            for i, name in enumerate(names)
        ]
        return dict(zip(unique, map(callback_of, items), strict=True))

    def _set_in_callback(self, key: str, value: Any) -> None:
        name, _, parameter = key.partition("__")
        known = self._named_callbacks()
        if name not in known or (parameter and parameter not in known[name].get_params()):
            choices = [key for key in self.get_params() if key.startswith(f"{_CALLBACKS}__")]
            raise ValueError(f"Invalid parameter '{_CALLBACKS}__{key}'. Choose among {choices}.")
        if parameter:
            if known[name].get_params()[parameter] is value:
                return
            value, setting = copy.deepcopy(known[name]), {parameter: value}
            value.set_params(**setting)
        items, position = list(getattr(self, _CALLBACKS)), list(known).index(name)
        items[position] = (name, value) if isinstance(items[position], tuple | list) else value
        setattr(self, _CALLBACKS, items)

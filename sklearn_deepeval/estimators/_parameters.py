"""Declaring a parameter once: its default, the values that it takes, and its documentation."""

import dataclasses
import inspect
import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, dataclass_transform

import numpy as np


@dataclass(frozen=True)
class Rule:
    """A set of values, in words and as a test. `a | b` is their union."""

    words: str
    allows: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.words} or {other.words}", lambda x: self.allows(x) or other.allows(x))


def whole(low: int) -> Rule:
    return Rule(f"int >= {low}", lambda x: _is_a(x, Integral) and x >= low)


def real(low: float, high: float = math.inf, brackets: str = "[)") -> Rule:
    def allows(x: Any) -> bool:
        at_an_end = (x == low and brackets[0] == "[") or (x == high and brackets[1] == "]")
        return at_an_end or low < x < high

    words = f"float in {brackets[0]}{low:g}, {high:g}{brackets[1]}"
    return Rule(words, lambda x: _is_a(x, Real) and allows(x))


def one_of(*options: str | None) -> Rule:
    words = repr(options[0]) if len(options) == 1 else f"{{{', '.join(map(repr, options))}}}"
    return Rule(words, lambda x: isinstance(x, str | None) and x in options)


def instance(kind: Any, words: str) -> Rule:
    return Rule(words, lambda x: isinstance(x, kind))


def subclass(kind: type, words: str) -> Rule:
    return Rule(words, lambda x: isinstance(x, type) and issubclass(x, kind))


def sequence(item: Rule) -> Rule:
    def allows(x: Any) -> bool:
        is_sequence = isinstance(x, list | tuple | range) or getattr(x, "ndim", 0) == 1
        return is_sequence and all(map(item.allows, x))

    return Rule(f"sequence of {item.words}", allows)


def _is_a(x: Any, kind: type) -> bool:
    return isinstance(x, kind) and not isinstance(x, bool)


BOOLEAN = instance(bool | np.bool_, "bool")
AUTO = one_of("auto")
NONE = one_of(None)
RATE = real(0, 1)


def parameter(*, default: Any, rule: Rule, doc: str, kw_only: bool = True) -> Any:
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"rule": rule, "doc": doc})


def check_parameters(estimator: Any) -> None:
    for field in dataclasses.fields(estimator):
        if field.init and not field.metadata["rule"].allows(
            value := getattr(estimator, field.name)
        ):
            raise ValueError(
                f"The {field.name!r} parameter of {type(estimator).__name__} must be "
                f"{field.metadata['rule'].words}. Got {field.name}={value!r} instead."
            )


def fitted(*, doc: str, kind: str, init: bool = False) -> Any:
    """An attribute that `fit` sets."""
    return dataclasses.field(init=init, metadata={"kind": kind, "doc": doc})


def private(*, init: bool = False) -> Any:
    """An attribute that `fit` sets, and that is not documented."""
    return dataclasses.field(init=init)


@dataclass_transform(
    kw_only_default=True, eq_default=False, field_specifiers=(parameter, fitted, private)
)
def declared[T](cls: type[T]) -> type[T]:
    """Write the class's `__init__`, and the `{parameters}` and `{attributes}` of its docstring."""
    cls = dataclass(cls, kw_only=True, eq=False, repr=False)
    sections: dict[str, list[str]] = {"parameters": [], "attributes": []}
    fields = [x for x in dataclasses.fields(cls) if x.metadata]  # type: ignore[arg-type]
    for field in sorted(fields, key=lambda field: bool(field.kw_only)):
        if field.init:
            kind = f"{field.metadata['rule'].words}, default={field.default!r}"
        else:
            kind = field.metadata["kind"]
        text = textwrap.indent(textwrap.fill(" ".join(field.metadata["doc"].split()), 76), "    ")
        sections["parameters" if field.init else "attributes"].append(
            f"{field.name} : {kind}\n{text}"
        )
    doc = inspect.cleandoc(cls.__doc__ or "")
    for name, entries in sections.items():
        heading = f"{name.title()}\n{'-' * len(name)}\n"
        doc = doc.replace(f"{{{name}}}", heading + "\n".join(entries))
    cls.__doc__ = doc
    return cls

"""Naming the argument of a public call that has the wrong type."""

import functools
import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

from zoo.errors import ZooError

P = ParamSpec("P")
R = TypeVar("R")
_WIDER: dict[Any, type] = {int: numbers.Integral, float: numbers.Real}
_NAMES = {
    "bool": "True or False",
    "float": "a number",
    "int": "a whole number",
    "Iterable": "a list",
    "Mapping": "a dict",
    "Path": "a path",
    "PathLike": "a path",
    "Sequence": "a list",
    "str": "a string",
}


class WrongType(ZooError, TypeError):
    pass


def typed(function: Callable[P, R]) -> Callable[P, R]:
    """When the call fails as a wrong type makes it, blame the argument that defies its annotation.

    Nothing is checked beforehand, so whatever quacks well enough still works.
    """

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            return function(*arguments, **keywords)
        except (TypeError, AttributeError, ValueError) as error:
            if not isinstance(error, ZooError):
                check_types(function, *arguments, **keywords)
            raise

    return call


def check_types(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
    signature = inspect.signature(function)
    try:
        given = signature.bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise WrongType(f"{error}.".capitalize()) from None
    for name, value in given.items():
        if not _fits(value, hint := signature.parameters[name].annotation):
            shown = type(value).__name__
            if isinstance(value, list | tuple | set | dict) and value:
                inner = value.values() if isinstance(value, dict) else value
                shown += f" of {' and '.join(sorted({type(item).__name__ for item in inner}))}"
            raise WrongType(f"`{name}` must be {_in_words(hint)}, not {shown}.") from None


def _choices(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _fits(value: object, hint: Any) -> bool:
    if len(choices := _choices(hint)) > 1:
        return any(_fits(value, choice) for choice in choices)
    kind, inner = get_origin(hint) or hint, get_args(hint)
    if kind in (Any, inspect.Parameter.empty) or not isinstance(kind, type):
        return True
    try:
        if not isinstance(value, _WIDER.get(kind, kind)):
            return False
    except TypeError:  # A protocol, which has no test.
        return True
    if inner and isinstance(value, Mapping) and issubclass(kind, Mapping):
        return all(_fits(item, inner[-1]) for item in value.values())
    if inner and isinstance(value, list | tuple | str | bytes) and issubclass(kind, Iterable):
        return all(_fits(item, inner[0]) for item in value)
    return True


def _in_words(hint: Any) -> str:
    def word(choice: Any) -> str:
        name = getattr(get_origin(choice) or choice, "__name__", str(choice))
        inner = get_args(choice)
        if name in ("Sequence", "Mapping") and inner[-1] is not Any:
            return f"{_NAMES[name]} of which each is ({_in_words(inner[-1])})"
        return _NAMES.get(name, f"a {name}")

    words = [word(choice) for choice in _choices(hint) if choice is not NoneType]
    return " or ".join(dict.fromkeys(words))

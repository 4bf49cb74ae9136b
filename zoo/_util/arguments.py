"""Naming the argument of a public call that has the wrong type."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from pydantic import ConfigDict, ValidationError, validate_call

from zoo.errors import ZooError

P = ParamSpec("P")
R = TypeVar("R")
_STRICT = ConfigDict(strict=True, arbitrary_types_allowed=True)


class WrongType(ZooError, TypeError):
    pass


def typed(function: Callable[P, R]) -> Callable[P, R]:
    """When a call fails as a wrong type makes it, have pydantic say which argument is at fault.

    Nothing is checked beforehand, since that would refuse NumPy's numbers and copy the inputs.
    """

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            return function(*arguments, **keywords)
        except (TypeError, AttributeError, ValueError) as error:
            if not isinstance(error, ZooError):
                _blame(function, arguments, keywords)
            raise

    return call


def _blame(function: Callable[..., Any], arguments: Any, keywords: Any) -> None:
    idle = functools.wraps(function)(lambda *_, **__: None)
    try:
        validate_call(config=_STRICT)(idle)(*arguments, **keywords)
    except ValidationError as error:
        first = error.errors()[0]
        place = first["loc"][0]
        names = dict[object, str](enumerate(inspect.signature(function).parameters))
        given = f", not {type(first['input']).__name__}" * first["type"].endswith(("type", "of"))
        raise WrongType(f"`{names.get(place, place)}`: {first['msg'].lower()}{given}.") from None

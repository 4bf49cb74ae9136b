"""A constructor's keyword-only parameters are its option schema."""

import functools
import inspect
from collections.abc import Mapping
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from zoo.errors import ZooError, explain, suggest

Size = Annotated[int, Field(ge=1, le=65_536)]
"""A width, or another size of a tensor."""
Count = Annotated[int, Field(ge=1, le=256)]
"""A number of layers or heads."""
Share = Annotated[float, Field(ge=0, le=1)]
ADDED = object()
"""Marks a later option, as in `Annotated[bool, ADDED]`, whose default is how the component behaved
before. That default is not written out, so a benchmark still knows its earlier runs."""


def _fields(component: type) -> dict[str, Any]:
    """Return each option's type and default."""
    constructor = inspect.getattr_static(component, "__init__")
    hints = get_type_hints(constructor, include_extras=True)
    return {
        name: (hints.get(name, Any), ... if p.default is p.empty else p.default)
        for name, p in inspect.signature(constructor).parameters.items()
        if p.kind is p.KEYWORD_ONLY
    }


@functools.cache
def _schema(component: type) -> type[BaseModel]:
    config = ConfigDict(extra="forbid", allow_inf_nan=False)
    return create_model(component.__name__, __config__=config, **_fields(component))


def resolve(component: type, options: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Check options and add the defaults, so that a stored model outlives a changed default."""
    schema = _schema(component)
    for key in options:
        if key not in schema.model_fields:
            raise ZooError(f"{where} has no option {key!r}. {suggest(key, schema.model_fields)}")
    try:
        values = dict(schema(**options))
    except ValidationError as error:
        raise explain(error, where) from None
    return {
        name: values[name]
        for name, field in schema.model_fields.items()
        if not (ADDED in field.metadata and values[name] == field.default)
    }


def required(component: type) -> list[str]:
    """Return the options that have no default."""
    return [name for name, (_, default) in _fields(component).items() if default is ...]


def shrunk(component: type) -> dict[str, int]:
    """Return small values for the options of type `Size` and `Count`, for quick checks."""
    return {
        name: min(default, most) if isinstance(default, int) else most
        for name, (hint, default) in _fields(component).items()
        for kind, most in ((Size, 32), (Count, 2))
        if hint == kind
    }

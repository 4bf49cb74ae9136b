"""Documents with a schema, and the TOML files that hold them."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from zoo.errors import explain
from zoo.files import check_version, read_toml

R = TypeVar("R", bound=BaseModel)


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def optional(default: Any = None) -> Any:
    """A field that is not written at its default, so that documents without it stay as they are."""
    return Field(default=default, exclude_if=lambda value: value == default)


def validated(schema: type[R], document: Any, where: object) -> R:
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        raise explain(error, str(where)) from None


def read_versioned(path: Path, supported: int) -> dict[str, Any]:
    """Read a TOML file that people write. Without a `format_version`, it is of version 1."""
    document = read_toml(path)
    check_version({"format_version": document.pop("format_version", 1)}, supported, path)
    return document

"""What a plugin's module imports in place of torch and all else that an export lacks.

A reader may share its module with its feature. The feature is then defined, and never used.
"""

from typing import Any


class _Absent:
    """Serves as a base class, an annotation, a decorator or a constant."""

    __iter__ = None

    def _itself(self, *arguments: Any, **keywords: Any) -> "_Absent":
        return self

    __call__ = __getitem__ = __or__ = __ror__ = _itself

    def __getattr__(self, name: str) -> "_Absent":
        return __getattr__(name)

    def __mro_entries__(self, bases: object) -> tuple[()]:
        return ()


def __getattr__(name: str) -> _Absent:
    if name.startswith("__"):
        raise AttributeError(name)
    return _Absent()

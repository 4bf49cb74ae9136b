"""Several sentences in one cell, as JSON, Python, NumPy or R writes a list."""

import ast
import json
import re
import warnings
from contextlib import suppress

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ITEMS = rf"\s*+(?:(?:{_STRING})\s*+,?\s*+)*+"
_LIST = re.compile(rf"\[{_ITEMS}\]|c?\({_ITEMS}\)|\{{{_ITEMS}\}}", re.DOTALL)
_LIKE_A_LIST = re.compile(r"""^\[\s*["'{\u201c\u2018]|\w\.? ?\|+ ?\w""")


def _unquoted(string: str) -> str:
    with suppress(ValueError):
        return str(json.loads(string, strict=False)).encode().decode()
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        return str(ast.literal_eval(string)).encode().decode()
    return string[1:-1]


def listed_in(cell: str) -> list[str]:
    """Return the strings of a cell that is a list of them, and else the cell alone."""
    if not _LIST.fullmatch(cell):
        return [cell]
    # Not `literal_eval` of the whole: it would join NumPy's items, which have no commas.
    return [_unquoted(string) for string in re.findall(_STRING, cell, re.DOTALL)] or [""]


def looks_listed(sentence: str) -> bool:
    """Say whether this may be several sentences, in a form that `listed_in` leaves whole."""
    return ("|" in sentence or sentence[:1] == "[") and bool(_LIKE_A_LIST.search(sentence))

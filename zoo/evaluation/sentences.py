"""Files of predictions or references: `{id: sentence(s)}` JSON, COCO JSON, or a table."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from zoo.data import manifest
from zoo.data.cells import cell_text, listed_in
from zoo.data.table import Names, column_name
from zoo.errors import ZooError
from zoo.files import read_json

FORMS = "Expected {id: sentence or [sentences]}, or COCO records with image_id and caption."


def _field(record: Any, column: str, names: Names, where: str) -> Any:
    fields = {column_name(k): v for k, v in record.items()} if isinstance(record, dict) else {}
    for name in names[column]:
        if fields.get(name) is not None:
            return fields[name]
    raise ZooError(f"{where}: no {column}. {FORMS}")


def _sentences(value: Any, names: Names, where: str) -> list[str]:
    sentences: list[str] = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            sentences += _sentences(_field(item, "caption", names, where), names, where)
        elif isinstance(item, str):
            sentences += listed_in(item)
        else:
            raise ZooError(f'{where}: not a sentence. {FORMS} An empty prediction is "".')
    return sentences


def read_sentences(path: Path, *, references: bool = False) -> dict[str, Any]:
    """Return the sentences of each id: of a file that holds both kinds, the kind asked for."""
    names = manifest.REFERENCE_NAMES if references else manifest.SENTENCE_NAMES
    if path.suffix.lower() in (*manifest.SUFFIXES, ".txt"):
        return manifest.read_sentences(path, names)
    document = read_json(path)
    if isinstance(document, dict):
        records = document.get("annotations")
        if isinstance(records, list) and all(isinstance(record, dict) for record in records):
            document = records
    if isinstance(document, dict):
        pairs = list(document.items())
    elif isinstance(document, list):
        pairs = [
            (_field(r, "id", names, f"{path}, record {n}"), r) for n, r in enumerate(document, 1)
        ]
    else:
        raise ZooError(f"{path}: {FORMS}")
    sentences: dict[str, list[str]] = defaultdict(list)
    for key, value in pairs:
        name = cell_text(key).strip()
        sentences[name] += _sentences(value, names, f"{path}, id {name}")
    return dict(sentences)

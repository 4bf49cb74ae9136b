"""Files of predictions or references: `{id: sentence(s)}` JSON, COCO JSON, or a manifest."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from zoo.data import manifest
from zoo.errors import ZooError
from zoo.files import read_json


def read_sentences(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in manifest.SUFFIXES:
        return manifest.read_sentences(path)
    document = read_json(path)
    if isinstance(document, dict):
        annotations = document.get("annotations")
        if not (isinstance(annotations, list) and all(isinstance(a, dict) for a in annotations)):
            return document
        document = annotations
    sentences = defaultdict(list)
    try:
        for record in document:
            sentences[str(record["image_id"])].append(record["caption"])
    except (KeyError, TypeError):
        raise ZooError(
            f"{path}: expected {{id: sentence or [sentences]}}, or COCO records with image_id "
            "and caption."
        ) from None
    return dict(sentences)

"""Keeping the names of private data off cards. In a hospital, folders are named for patients."""

import re

from zoo import registry
from zoo.data.sample import PRIVATE
from zoo.model.config import About, Config

TRAINED_ON = ", which was trained on "
"""In a line of `lineage`, the data's name follows this."""


def is_neutral(name: str) -> bool:
    return bool(re.fullmatch(rf"{PRIVATE}[0-9a-f]+", name))


def origin(relation: str, about: About) -> str:
    """Return a line of `lineage`, which credits a model's data and repeats its terms."""
    source = f"{relation} {about.name}{(TRAINED_ON + about.data) * bool(about.data)}."
    return " ".join(filter(None, (source, about.data_about, *about.caveats)))


def _may_be_shared(name: str, about: About) -> bool:
    # Format 1 did not say whether its data was public. The bundled data sets are.
    bundled = (e.name for e in registry.entries("dataset") if e.source == "surgical-zoo")
    return not name or is_neutral(name) or name in (*about.public_names, *bundled)


def without_private_names(config: Config) -> Config:
    """Number the data sets that a config names without leave, as those of format 1 do."""
    about, numbers = config.about, dict[str, str]()

    def neutral(name: str) -> str:
        if _may_be_shared(name, about):
            return name
        return numbers.setdefault(name, f"{PRIVATE}{len(numbers) + 1}")

    def ancestor(line: str) -> str:
        model, found, rest = line.partition(TRAINED_ON)
        names = (rest[: stop.start()] for stop in re.finditer(r"\.(?: |$)", rest))
        if not found or any(_may_be_shared(name, about) for name in names):
            return line
        # A name may hold a full stop, so nothing tells where it ends and the terms begin.
        return f"{model}{found}{neutral(rest.removesuffix('.'))}."

    data, evaluations = neutral(about.data), []
    for old in about.evaluations:
        name = neutral(old.data)
        signature = old.signature.replace(f"data:{old.data}", f"data:{name}", 1)
        evaluations.append(old.model_copy(update={"data": name, "signature": signature}))
    lineage = tuple(map(ancestor, about.lineage))
    return config.described(data=data, evaluations=tuple(evaluations), lineage=lineage)

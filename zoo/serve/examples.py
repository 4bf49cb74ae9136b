"""The inputs that the local page offers to someone who has none."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import cast

from pydantic import HttpUrl

from zoo import limits, registry
from zoo._util.documents import Record, read_versioned, validated
from zoo._util.fetching import fetch
from zoo.data.inputs import as_sample
from zoo.data.sample import Sample
from zoo.errors import ZooError, some, warn
from zoo.report.totals import spoken
from zoo.serve import uploads
from zoo.serve.answers import Models
from zoo.store import folder as model_folder

MOST = 6
TIMEOUT = 30
REMOTE = "example.toml"
"""In the folder of an installed model: where to fetch a picture that cannot ship with it."""


class Remote(Record):
    title: str
    address: HttpUrl
    credit: str

    def fetch(self) -> tuple[str, bytes]:
        remedy = "save it with a browser and drop it here"
        content = fetch(str(self.address), limits.SMALL_FILE_BYTES, TIMEOUT, remedy)
        return PurePosixPath(self.address.path or "").name, content


@dataclass(frozen=True)
class Example:
    title: str = field(compare=False)
    bundled: tuple[tuple[str, bytes], ...] = ()
    remote: Remote | None = None

    def files(self) -> uploads.Files:
        """Return its files. Only this call downloads anything."""
        found = [self.remote.fetch()] if self.remote else self.bundled
        return [(name, io.BytesIO(content)) for name, content in found]


def _title(sample: Sample, model: str) -> str:
    if sample.graph is None:
        return f"The picture that comes with {Path(model).name}"
    linked = " with relations" * (sample.graph.relations is not None)
    return f"Scene graph{linked}: {some((spoken(o.label) for o in sample.graph.objects), 3)}"


def _offered_by(models: Models, name: str) -> Iterator[tuple[Example, Sample | None]]:
    """Yield a model's examples, the best first, each with the sample to try it on."""
    if (folder := models.folder(name)) is None:
        return
    # A stranger's model folder must not choose the addresses that this machine asks for.
    if name in registry.list_models() and (file := folder / REMOTE).is_file():
        remote = validated(Remote, read_versioned(file, 1), file)
        yield Example(remote.title, remote=remote), None
    if paths := model_folder.examples(folder):
        sample = cast(Sample, uploads.read(paths).content)
        yield Example(_title(sample, name), tuple((p.name, p.read_bytes()) for p in paths)), sample
    config = model_folder.read_config(folder)
    if config.feature and (made_up := config.front.example_graph(config.feature.options)):
        sample, content = as_sample(made_up), json.dumps(made_up).encode()
        yield Example(_title(sample, name), (("example.json", content),)), sample


def find_examples(models: Models) -> dict[Example, list[str]]:
    """Return each different example and its models. One that its model refuses is left out."""
    found: dict[Example, list[str]] = {}
    for name in models.names:
        try:
            for example, sample in _offered_by(models, name):
                if example in found or sample is None or models.caption(name, sample).text:
                    found.setdefault(example, []).append(name)
                    break
        except ZooError as error:
            warn(f"{name} has no example to offer. {error}")
        if len(found) == MOST:
            break
    return dict(sorted(found.items(), key=lambda each: each[0].remote is not None))

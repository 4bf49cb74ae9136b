"""An exported model: the reader, the graphs, the search, and what it stands by."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from PIL import Image

from zoo import limits
from zoo.data.batches import Item, affordable, chunks
from zoo.data.images import decoded_once, is_blank, open_image
from zoo.data.inputs import sample_of_path
from zoo.data.sample import Sample
from zoo.errors import ZooError
from zoo.export.runtime.search import Sentences, beam_search
from zoo.export.runtime.sessions import Sessions
from zoo.facts.beliefs import CANDIDATES, Speaker, beliefs_from, speaks
from zoo.files import check_version, read_json
from zoo.interfaces import Answer, Arrays, Candidate, PortableReader
from zoo.model.captions import Caption, Thresholds, judge
from zoo.text import END, UNKNOWN
from zoo.text.casing import spelled

FORMAT_VERSION = 1
SETTINGS = "model.json"
Source = str | os.PathLike[str] | Image.Image


class Exported:
    def __init__(
        self,
        folder: Path,
        reader: Callable[..., PortableReader],
        *,
        beam: int | None = None,
        length_penalty: float | None = None,
        min_precision: float | None = None,
    ) -> None:
        self.settings = settings = read_json(folder / SETTINGS)
        check_version(settings, FORMAT_VERSION, folder / SETTINGS)
        if beam is not None and not 1 <= beam <= limits.BEAM:
            raise ZooError(f"The beam must be from 1 to {limits.BEAM}, not {beam}.")
        if length_penalty is not None and not 0 <= length_penalty <= 10:
            raise ZooError(f"The length penalty must be from 0 to 10, not {length_penalty}.")
        given = {"beam": beam, "length_penalty": length_penalty}
        self._search = settings["search"] | {k: v for k, v in given.items() if v is not None}
        self._run = Sessions(folder).run
        self._reader = reader(self._run, **settings["reader"])
        self.speaker = _speaker(settings["facts"], min_precision)
        if "HEIF" not in Image.OPEN:  # Pillow has no decoder of its own for it.
            Image.register_open("HEIF", Image.Image, lambda _: False)  # type: ignore[arg-type]

    def __call__(self, source: Source) -> Caption:
        """Caption a file or a PIL image."""
        return self._describe([self._read(source)])[0]

    def stream(
        self, sources: Iterable[Source], batch_size: int = 8
    ) -> Iterator[Caption | ZooError]:
        """Yield, in order, each input's caption or its error."""

        def read(source: Source) -> Item | ZooError:
            try:
                return self._read(source)
            except ZooError as error:
                return error

        for batch in chunks(map(read, sources), batch_size):
            runs = affordable(item for item in batch if isinstance(item, Item))
            captions = (caption for run in runs for caption in self._describe(run))
            yield from (next(captions) if isinstance(item, Item) else item for item in batch)

    def _read(self, source: Source) -> Item:
        if isinstance(source, Image.Image):
            sample = Sample("image", image=source)
        elif isinstance(source, str | os.PathLike):
            sample = sample_of_path(Path(source))
        else:
            raise ZooError(f"Cannot caption a {type(source).__name__}. Give a path or a PIL image.")
        with decoded_once():
            item = Item(sample, self._reader.read(sample))
            if self.settings["track"] == "image" and sample.image is not None:
                item.blank = is_blank(open_image(sample.image))
        return item

    def _describe(self, items: Sequence[Item]) -> list[Caption]:
        arrays, beliefs = self._reader.join([item.tensor for item in items])
        encoded, speaker = self._run("encoder", arrays), self.speaker
        answers = [
            Answer(
                self._candidates(sentences, self._written),
                beliefs=beliefs[row] if beliefs else None,
            )
            for row, sentences in enumerate(self._find(encoded, self._search, 1))
        ]
        if speaker and not all(speaks(answer, speaker.lexicon) for answer in answers):
            for row, wide in enumerate(self._find(encoded, self.settings["search"], CANDIDATES)):
                shares = beliefs_from(self._candidates(wide, " ".join), speaker.lexicon)
                answers[row] = replace(answers[row], beliefs=shares)
        captions = []
        for row, (item, answer) in enumerate(zip(items, answers, strict=True)):
            strange = (
                "distance" in encoded and not encoded["distance"][row] <= self.settings["limit"]
            )
            thresholds = Thresholds(0.0 if speaker else self.settings["min_confidence"], speaker)
            captions.append(judge(answer, thresholds, blank=item.blank, unfamiliar=strange))
        return captions

    def _find(self, encoded: Arrays, search: dict[str, Any], keep: int) -> list[Sentences]:
        def step(tokens: Any, context: Arrays, state: Arrays) -> tuple[Any, Arrays]:
            found = self._run("step", {"tokens": tokens, **context, **state})
            return found["logits"], {n: found["next" + n.removeprefix("state")] for n in state}

        context, state = (
            {name: value for name, value in encoded.items() if name.startswith(kind)}
            for kind in ("context.", "state.")
        )
        return beam_search(step, context, state, keep=keep, **search)

    def _candidates(self, found: Sentences, write: Callable[[list[str]], str]) -> list[Candidate]:
        words = self.settings["words"]
        return [
            Candidate(
                write([words[i] for i in ids if i > UNKNOWN]), score, len(ids), END not in ids
            )
            for ids, score in found
        ] or [Candidate("", float("-inf"), 0, True)]

    def _written(self, words: list[str]) -> str:
        """No space stands between two characters of a script that is written without."""
        text, unspaced = "", self.settings["unspaced"]
        for word in spelled(words, self.settings["spellings"]):
            text += (
                word if not text or (text[-1] in unspaced and word[0] in unspaced) else f" {word}"
            )
        return text


def _speaker(facts: dict[str, Any] | None, min_precision: float | None) -> Speaker | None:
    if facts is None:
        if min_precision is not None:
            raise ZooError("This model has no calibrated facts, so it has no precision to set.")
        return None
    calibration: Any = SimpleNamespace(**facts)
    calibration.lexicon = SimpleNamespace(**facts["lexicon"])
    calibration.points = [SimpleNamespace(**point) for point in facts["points"]]
    return Speaker(calibration, min_precision)

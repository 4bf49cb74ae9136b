"""An exported model. The library's own rules ground and judge what its ONNX graphs answer."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from PIL import Image

from zoo import limits
from zoo.data.images import decoded_once, is_blank, open_image
from zoo.errors import ZooError
from zoo.export.runtime.inputs import Sample, as_sample
from zoo.export.runtime.search import END, UNKNOWN, beam_search
from zoo.facts.beliefs import CANDIDATES, Speaker, beliefs_from, speaks
from zoo.facts.grounding import NOTHING, Grounding
from zoo.facts.parsing import Parser
from zoo.files import check_version, read_json
from zoo.interfaces.answers import Answer, Candidate
from zoo.interfaces.portable import Arrays
from zoo.model.captions import Caption, Thresholds, judge

FORMAT_VERSION = 3
SETTINGS = "model.json"
LARGE_GRAPH = 16
"""Objects. Attention takes memory by the square of the nodes, so larger graphs go one by one."""
Input = str | os.PathLike[str] | Image.Image


class _Item(NamedTuple):
    sample: Sample
    decoded: Any
    """What the feature's reader made of it."""
    blank: bool

    @property
    def labels(self) -> list[str]:
        return [found.label for found in self.sample.graph.objects] if self.sample.graph else []


class Sessions:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._open: dict[str, Any] = {}

    def run(self, name: str, inputs: Arrays) -> Arrays:
        if name not in self._open:
            self._open[name] = _session(self._folder / f"{name}.onnx")
        session = self._open[name]
        outputs = session.run(None, {i.name: inputs[i.name] for i in session.get_inputs()})
        return {o.name: value for o, value in zip(session.get_outputs(), outputs, strict=True)}


def _session(file: Path) -> Any:
    # Microsoft's builds report their use, unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    try:
        return onnxruntime.InferenceSession(str(file), options, ["CPUExecutionProvider"])
    except Exception as error:
        raise ZooError(f"{file} cannot be loaded. Copy it again. ({error})") from None


class Exported:
    def __init__(
        self,
        folder: Path,
        reader: Callable[..., Any],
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
        speaker = _speaker(settings["facts"], min_precision)
        self._thresholds = Thresholds(0.0 if speaker else settings["min_confidence"], speaker)
        lexicon = settings["lexicon"]
        phrases = {tuple(key.split()): meanings for key, meanings in lexicon["phrases"].items()}
        self._lexicon = Parser(phrases, lexicon["instruments"], self._split)
        self._grounding = Grounding(settings["instrument_labels"], self._lexicon, self._split)
        if "HEIF" not in Image.OPEN:  # Pillow has no decoder of its own for it.
            Image.register_open("HEIF", Image.Image, lambda _: False)  # type: ignore[arg-type]

    def __call__(self, source: Input) -> Caption:
        """Caption a file or a PIL image."""
        return self._describe([self._read(source)])[0]

    def stream(self, sources: Iterable[Input], batch_size: int = 8) -> Iterator[Caption | ZooError]:
        """Yield, in order, each input's caption or its error.

        If `sources` raises, the inputs that it gave are answered first.
        """
        if batch_size < 1:
            raise ZooError("The batch size must be at least 1.")
        sources = iter(sources)
        while True:
            batch: list[_Item | ZooError] = []
            try:
                for source in islice(sources, batch_size):
                    try:
                        batch.append(self._read(source))
                    except ZooError as error:
                        batch.append(error)
            except Exception:
                yield from self._results(batch)
                raise
            if not batch:
                return
            yield from self._results(batch)

    def _read(self, source: Input) -> _Item:
        sample = as_sample(source)
        with decoded_once():
            decoded = self._reader.read(sample)
            image = sample.image if self.settings["track"] == "image" else None
            return _Item(sample, decoded, image is not None and is_blank(open_image(image)))

    def _results(self, batch: Sequence[_Item | ZooError]) -> Iterator[Caption | ZooError]:
        items = [item for item in batch if isinstance(item, _Item)]
        large = any(len(item.labels) > LARGE_GRAPH for item in items)
        runs = [[item] for item in items] if large else [items]
        captions = (caption for run in runs for caption in self._describe(run))
        return (next(captions) if isinstance(item, _Item) else item for item in batch)

    def _describe(self, items: Sequence[_Item]) -> list[Caption]:
        """The steps of `LoadedModel.describe`. Until they are judged, sentences are bare words."""
        arrays, beliefs = self._reader.join([item.decoded for item in items])
        encoded = self._run("encoder", arrays)
        answers = self._answers(encoded, self._search, 1)
        if beliefs:
            answers = [replace(a, beliefs=b) for a, b in zip(answers, beliefs, strict=True)]
        if self._thresholds.speaker and not all(speaks(a, self._lexicon) for a in answers):
            wide = self._answers(encoded, self.settings["search"], CANDIDATES)
            answers = [
                replace(answer, beliefs=beliefs_from(other.candidates, self._lexicon))
                for answer, other in zip(answers, wide, strict=True)
            ]

        def wider(rows: list[int], count: int) -> list[Answer]:
            return self._answers({n: v[rows] for n, v in encoded.items()}, self._search, count)

        if self.settings["track"] != "image":
            answers = self._grounding.answers(answers, (item.labels for item in items), wider)
        limit = self.settings["limit"] if "distance" in encoded else None
        return [
            judge(
                replace(answer, candidates=[self._written(answer.candidates[0])]),
                self._thresholds,
                blank=item.blank,
                unfamiliar=limit is not None and not encoded["distance"][row] <= limit,
            )
            for row, (item, answer) in enumerate(zip(items, answers, strict=True))
        ]

    def _answers(self, encoded: Arrays, search: dict[str, Any], keep: int) -> list[Answer]:
        def step(tokens: Any, context: Arrays, state: Arrays) -> tuple[Any, Arrays]:
            found = self._run("step", {"tokens": tokens, **context, **state})
            return found["logits"], {n: found["next" + n.removeprefix("state")] for n in state}

        def candidate(ids: list[int], score: float) -> Candidate:
            text = " ".join(self.settings["words"][i] for i in ids if i > UNKNOWN)
            return Candidate(text, score, len(ids), END not in ids)

        context, state = (
            {name: value for name, value in encoded.items() if name.startswith(kind)}
            for kind in ("context.", "state.")
        )
        return [
            Answer([candidate(*sentence) for sentence in sentences] or [NOTHING])
            for sentences in beam_search(step, context, state, keep=keep, **search)
        ]

    def _split(self, text: str) -> list[str]:
        """A sentence's words are already apart. Those of a label were cut by the library."""
        return self.settings["label_words"].get(text) or text.split()

    def _written(self, candidate: Candidate) -> Candidate:
        """Spell the words, with no space inside a script that is written without."""
        text, unspaced = "", self.settings["unspaced"]
        for word in candidate.text.split():
            word = self.settings["spellings" if text else "openings"].get(word, word)
            spaced = text and not (text[-1] in unspaced and word[0] in unspaced)
            text += f" {word}" if spaced else word
        return replace(candidate, text=text)


def _speaker(facts: dict[str, Any] | None, min_precision: float | None) -> Speaker | None:
    if facts is None:
        if min_precision is not None:
            raise ZooError("This model has no calibrated facts, so it has no precision to set.")
        return None
    calibration: Any = SimpleNamespace(**facts)
    calibration.lexicon = SimpleNamespace(**facts["lexicon"])
    calibration.points = [SimpleNamespace(**point) for point in facts["points"]]
    for point in calibration.points:
        point.classes = [SimpleNamespace(**record) for record in point.classes]
    return Speaker(calibration, min_precision)

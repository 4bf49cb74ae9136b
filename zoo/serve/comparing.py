"""What the local page shows: several models' answers for one upload."""

import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from zoo.data.sample import Sample
from zoo.errors import ZooError, ZooWarning
from zoo.facts.lexicon import load_lexicon
from zoo.interfaces.whole import NoAttention, Objects
from zoo.model.captions import Caption
from zoo.model.loaded import LoadedModel
from zoo.report import drawing
from zoo.report.attention import attention_of
from zoo.report.destination import FILES
from zoo.report.pictures import as_jpeg, thumbnail
from zoo.report.rendering import render
from zoo.report.report import caveats_of, instruments_of, make_report
from zoo.report.smoothing import JUDGED
from zoo.report.wording import trust
from zoo.serve.shelf import Shelf
from zoo.serve.uploads import Dropped, for_a_page, read_uploads, wanted_by

SETTLING = 2.0
"""The seconds of work before the time left is guessed."""


@dataclass(frozen=True)
class Answer:
    model: str
    caveats: Sequence[str] = ()
    caption: Caption | None = None
    trust: str = ""
    """Empty for a model without calibrated facts."""
    picture: bytes = b""
    objects: Objects = ()
    known_instruments: Sequence[str] = ()
    panels: Sequence[tuple[str, bytes]] = ()
    """Each word of the full sentence, with a JPEG of where it attended."""
    files: dict[str, bytes] = field(default_factory=dict)
    """A video's report."""


class _Cancelled(Exception):
    pass


class Comparison:
    """One upload's answers so far. One thread runs it, and others may look or cancel."""

    def __init__(self, shelf: Shelf, uploads: Sequence[Path], names: Sequence[str]) -> None:
        self.shelf, self.uploads = shelf, uploads
        self.names = [name for name in shelf.names if name in names]
        self.answers: list[Answer] = []
        self.warnings: list[str] = []
        self.failures: list[tuple[str, str]] = []
        """Each error after the model that met it, or after nothing if it is the upload's own."""
        self.unsuited: list[tuple[str, str]] = []
        """Each model that cannot read this kind of file, and what it reads."""
        self.working_on, self.finished, self.cancelled = "", False, False
        self.frames: tuple[int, int | None] | None = None
        """A video's frames read, and their number."""
        self.seconds_left: float | None = None
        self._began = 0.0

    @staticmethod
    def grouped(pairs: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
        """Return each different message with its models, so that it is said once."""
        found: dict[str, list[str]] = defaultdict(list)
        for model, message in pairs:
            found[message] += [model] * bool(model)
        return found

    @contextmanager
    def _turn(self, model: str) -> Iterator[None]:
        """Work alone, and keep warnings and errors for the page. One error stops no other model."""
        with self.shelf.lock, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ZooWarning)
            self.working_on, self.frames, self.seconds_left = model, None, None
            try:
                with suppress(_Cancelled):
                    yield
            except ZooError as error:
                self.failures.append((model, for_a_page(error, self.uploads)))
            ours = (each.message for each in caught if issubclass(each.category, ZooWarning))
            told = (for_a_page(message, self.uploads) for message in ours)
            self.warnings = list(dict.fromkeys([*self.warnings, *told]))

    def _progress(self, done: int, count: int | None) -> None:
        if self.cancelled:
            raise _Cancelled
        self._began = self._began if done else time.monotonic()
        self.frames, spent = (done, count), time.monotonic() - self._began
        if count and done and spent > SETTLING:
            self.seconds_left = spent * max(count - done, 0) / done

    def _report(self, name: str, model: LoadedModel, video: Path) -> Answer:
        wanted = self.shelf.min_precision if model.config.facts else None
        with tempfile.TemporaryDirectory(dir=video.parent) as out:
            make_report(model, video, out, min_precision=wanted, progress=self._progress)
            return Answer(name, files={file: Path(out, file).read_bytes() for file in FILES})

    def _caption(self, name: str, model: LoadedModel, sample: Sample) -> Answer:
        thresholds = model.thresholds(self.shelf.min_precision if model.config.facts else None)
        speaker = thresholds.speaker
        item, named = model.read(sample), model.config.about.lexicon
        [caption] = model.describe([item], model.search(), thresholds=thresholds)
        answer = Answer(name, caveats_of(model), caption)
        if caption.status not in JUDGED:
            return answer
        with suppress(NoAttention):
            found = attention_of(model, item, caption)
            panels = map(as_jpeg, drawing.panels(found))
            answer = replace(answer, panels=list(zip(found.words, panels, strict=True)))
        lexicon = speaker.lexicon if speaker else load_lexicon(named) if named else None
        return replace(
            answer,
            trust=trust(speaker.threshold, speaker.measured) if speaker else "",
            picture=as_jpeg(thumbnail(sample)),
            objects=caption.objects,
            known_instruments=instruments_of(lexicon),
        )

    def _ask(self, name: str, dropped: Dropped) -> None:
        model = self.shelf.get(name)
        if not dropped.suits(model.feature):
            self.unsuited.append((name, wanted_by(model.feature)))
        elif isinstance(dropped.source, Path):
            self.answers.append(self._report(name, model, dropped.source))
        else:
            self.answers.append(self._caption(name, model, dropped.source))

    def steps(self) -> Iterator[None]:
        """Ask each model in turn, pausing after each."""
        dropped = None
        with self._turn(""):
            if self.uploads and not self.names:
                raise ZooError("Choose at least one model.")
            dropped = read_uploads(self.uploads)
        for name in self.names:
            if dropped and not self.cancelled:
                with self._turn(name):
                    self._ask(name, dropped)
                yield


def compare(shelf: Shelf, uploads: Sequence[Path], names: Sequence[str]) -> Iterator[str]:
    """Yield the results as HTML that holds all its files: as each model answers, and at the end."""
    comparison, shown = Comparison(shelf, uploads, names), 0
    for _ in comparison.steps():
        if shown < len(comparison.answers) and comparison.working_on != comparison.names[-1]:
            shown = len(comparison.answers)
            yield "".join(render("answers.html", comparison=comparison, address=None))
    comparison.finished = True
    yield "".join(render("answers.html", comparison=comparison, address=None))

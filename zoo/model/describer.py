"""The path of a frame through a loaded model: reading, answering and judging, by batches."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from zoo._util.arguments import typed
from zoo.data.batches import Batch, Item, Reader, affordable, assemble, chunks
from zoo.data.images import decoded_once, glance_at, is_blank
from zoo.data.inputs import (
    ARRAY_SUFFIXES,
    BGR,
    Input,
    as_sample,
    is_array,
    may_be_bgr,
)
from zoo.data.neighbours import stream_windows
from zoo.errors import ZooError, warn
from zoo.facts.beliefs import CANDIDATES, Speaker, beliefs_from, speaks
from zoo.facts.grounding import Grounding
from zoo.facts.lexicon import Lexicon
from zoo.interfaces import Answer, Feature, Look, Model
from zoo.interfaces.answers import Objects
from zoo.model import devices, familiarity
from zoo.model.captions import Caption, Thresholds, judge
from zoo.model.config import Config
from zoo.model.network import Network, answer_from
from zoo.model.phases import PhaseTracker, TrainedPhases
from zoo.phases import Floats, Procedure
from zoo.recipe import Search
from zoo.text import Vocabulary

T = TypeVar("T")


class Describer:
    """Each step from an input to its caption. `LoadedModel` adds the calls that users make."""

    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        network: Model,
        path: Path | None = None,
        phases: TrainedPhases | None = None,
        note_template: str | None = None,
    ) -> None:
        borrowed = [seen for other in network.consulted() for seen in other.config.about.seen]
        self.config = config.having_seen(*borrowed) if borrowed else config
        self.vocabulary, self.network = vocabulary, network
        self.path = path
        """The folder that it was loaded from."""
        self.phases = phases
        """The model over whole recordings that stands on this one's feature."""
        self.note_template = note_template
        """The wording of an operative note that came with the weights, as TOML."""
        self.precision = "fp32"
        self._running = network
        self._speaker: Speaker | None = None
        self._lexicon: tuple[Config, Lexicon | None] | None = None

    def __repr__(self) -> str:
        names = " + ".join(part.name for part in self.config.parts.values())
        return f"<Captioner {self.config.about.name}: {names}>"

    @typed
    def to(self, device: str | torch.device = "auto", precision: str = "auto") -> Self:
        """Choose where and in which precision captions are computed."""
        self.network.to(devices.pick_device(device)).eval()
        self._running, self.precision = devices.running(self.network, precision)
        return self

    @property
    def feature(self) -> Feature:
        """What reads the samples. It knows the track, and the suffixes of the files it takes."""
        return self._running.feature

    @property
    def lacks_familiarity(self) -> bool:
        """Whether it reads pictures, and cannot tell those that are unlike its training frames."""
        pictures = self.feature.track == "image" and ".png" in self.feature.suffixes
        return pictures and self.config.familiarity is None

    @property
    def procedure(self) -> Procedure | None:
        """The operation whose phases it knows."""
        return self.phases.config.procedure if self.phases else None

    def phase_tracker(self) -> PhaseTracker | None:
        """Return what takes the captions of one recording to its phases, if it knows any."""
        return PhaseTracker(self.phases) if self.phases else None

    def search(self, **options: Any) -> Search:
        """Return the model's own search, changed by the options that are not None."""
        chosen = self.config.search.changed(**options)
        return chosen.changed(max_length=chosen.max_length or self.config.text.max_words + 1)

    def decoding(self, search: Search) -> str:
        """Say, for a signature, all that decides the sentences besides the weights."""
        return ",".join(filter(None, (search.describe(), self.network.signature, self.precision)))

    def speaker(self, min_precision: float | None = None) -> Speaker | None:
        """Return what states this model's facts, or None if they are not calibrated."""
        if facts := self.config.facts:
            if min_precision is not None:
                return Speaker(facts, min_precision)
            if not (self._speaker and self._speaker.calibration is facts):
                self._speaker = Speaker(facts)
            return self._speaker
        if min_precision is not None:
            raise ZooError(
                f"{self.config.about.name} has no calibrated facts, so it has no precision to set. "
                "Run `zoo calibrate` on a copy of its folder first."
            )
        return None

    def thresholds(
        self, min_precision: float | None = None, min_confidence: float | None = None
    ) -> Thresholds:
        """Return the model's own thresholds, changed by those that are not None."""
        speaker = self.speaker(min_precision)
        own = 0.0 if speaker else self.config.min_confidence
        return Thresholds(own if min_confidence is None else min_confidence, speaker)

    @property
    def lexicon(self) -> Lexicon | None:
        """What reads its sentences, and names its facts."""
        if self._lexicon is None or self._lexicon[0] is not self.config:
            self._lexicon = self.config, self.config.read_lexicon()
        return self._lexicon[1]

    def generator(self, seed: int | None) -> torch.Generator | None:
        if seed is None:
            return None
        return torch.Generator(self.network.device).manual_seed(operator.index(seed) % 2**64)

    def read(self, source: Input) -> Item:
        """Check and decode one input. Any thread may call it."""
        if is_array(source) and self.feature.suffixes <= ARRAY_SUFFIXES:
            raise ZooError("This model reads features from files. Give numpy.save's file.")
        sample = as_sample(source)
        self.feature.check(sample)
        reader = Reader(self.feature, cached=False)
        if self.feature.track != "image" or sample.image is None or sample.features:
            return reader.item(sample)
        with decoded_once():
            item = reader.item(sample)
            item.blank = is_blank(glance_at(sample.image))
        if may_be_bgr(sample) and self.lexicon:
            warn(BGR)  # No error: a few real frames are blue too, and a live stream must go on.
            item.miscoloured = True
        return item

    @torch.no_grad()
    def answers(
        self,
        items: Sequence[Item],
        search: Search,
        count: int = 1,
        generator: torch.Generator | None = None,
        lexicon: Lexicon | None = None,
    ) -> list[Answer]:
        """Ask the network. With a lexicon, a model without beliefs gets them from its sentences."""
        if len(runs := list(affordable(items))) > 1:
            return [a for run in runs for a in self.answers(run, search, count, generator, lexicon)]
        batch = self._batch(items)
        found = self._running.answer(batch, search, count, generator)
        if lexicon and not all(speaks(answer, lexicon) for answer in found):
            # A search of its own, so that facts depend on no option.
            wide = self._running.answer(batch, self.search(sample=False), CANDIDATES, None)
            beliefs = (beliefs_from(answer.candidates, lexicon) for answer in wide)
            found = [replace(answer, beliefs=b) for answer, b in zip(found, beliefs, strict=True)]
        if self.feature.track != "image":
            found = self._grounded(items, found, search, count, lexicon or self.lexicon)
        return [
            replace(answer, objects=_given(item)) if answer.objects is None else answer
            for item, answer in zip(items, found, strict=True)
        ]

    def _grounded(
        self,
        items: Sequence[Item],
        answers: Sequence[Answer],
        search: Search,
        count: int,
        lexicon: Lexicon | None,
    ) -> list[Answer]:
        """Keep what each graph bears out. Where that leaves too few, search more widely."""
        grounding = Grounding(self.feature.instrument_labels(), lexicon)

        def wider(rows: list[int], n: int) -> list[Answer]:
            batch = self._batch([items[row] for row in rows])
            return self._running.answer(batch, search.changed(sample=False), n, None)

        labels = ([label for label, _ in _given(item)] for item in items)
        return grounding.answers(answers, labels, wider, 1 if search.sample else count)

    def describe(
        self,
        items: Sequence[Item],
        search: Search,
        generator: torch.Generator | None = None,
        thresholds: Thresholds | None = None,
    ) -> list[Caption]:
        """Say what the model stands by, for one batch."""
        thresholds = thresholds or self.thresholds()
        lexicon = thresholds.speaker.lexicon if thresholds.speaker else None
        answers = self.answers(items, search, 1, generator, lexicon) if items else []
        return [self._judged(*pair, thresholds) for pair in zip(items, answers, strict=True)]

    def _judged(self, item: Item, answer: Answer, thresholds: Thresholds) -> Caption:
        unfamiliar = self.is_unfamiliar(item, answer)
        caption = judge(answer, thresholds, blank=item.blank, unfamiliar=unfamiliar)
        if not self.phases:
            return caption
        return replace(caption, observation=_observation(answer, not (item.blank or unfamiliar)))

    @torch.no_grad()
    def observe(self, items: Sequence[Item]) -> list[Floats]:
        """Return the `observation` that each item's caption would have, without the search."""
        if not isinstance(self._running, Network) or self.feature.track != "image":
            raise ZooError(
                f"A phase model stands on a feature that reads pictures, and {self!r} has none of "
                "its own. Choose another from `zoo list models`."
            )
        features = self._running.features(self._batch(items))
        answers = (answer_from(features, row, ()) for row in range(len(items)))
        return [
            _observation(answer, not (item.blank or self.is_unfamiliar(item, answer)))
            for item, answer in zip(items, answers, strict=True)
        ]

    def is_unfamiliar(self, item: Item, answer: Answer) -> bool:
        if item.miscoloured:
            return True
        if self.config.familiarity is None or answer.appearance is None:
            return False
        distance = self.network.get_submodule(familiarity.KEY)(answer.appearance)
        return answer.foreign or not distance <= self.config.familiarity.limit

    def follow(
        self,
        frames: Iterable[tuple[float, Item | None, T]],
        search: Search,
        batch_size: int,
        generator: torch.Generator | None = None,
        timed: bool = True,
        live: bool = False,
        thresholds: Thresholds | None = None,
    ) -> Iterator[tuple[T, Caption | None]]:
        """Describe the frames of one recording, given as (time, item, anything to hand back)."""
        joined = self._with_neighbours(frames, live) if timed else (f[1:] for f in frames)

        def described(batch: list[tuple[Item | None, T]]) -> list[tuple[T, Caption | None]]:
            items = [item for item, _ in batch if item]
            captions = iter(self.describe(items, search, generator, thresholds))
            return [(kept, next(captions) if item else None) for item, kept in batch]

        # No name holds a batch, so its pictures are freed before the next batch is read.
        for answered in map(described, chunks(joined, batch_size)):
            yield from answered

    @torch.no_grad()
    def look(self, item: Item, sentence: str) -> Look:
        """Say where each word attends, or raise `NoAttention`."""
        return self._running.look(self._batch([item]), sentence)

    def _with_neighbours(
        self, frames: Iterable[tuple[float, Item | None, T]], live: bool
    ) -> Iterator[tuple[Item | None, T]]:
        reach = self.feature.neighbours
        if reach is None:
            yield from ((item, kept) for _, item, kept in frames)
            return
        marked = (
            (time, (item, kept), bool(item and not item.blank)) for time, item, kept in frames
        )
        for (item, kept), near in stream_windows(
            marked, replace(reach, after=0) if live else reach
        ):
            window = [(offset, other) for offset, (other, _) in near if other]
            yield replace(item, tensor=None, window=window) if item and window else item, kept

    def _batch(self, items: Sequence[Item]) -> Batch:
        if self._running.training:
            self._running.eval()
        return assemble(self.feature, items, self.network.device)


def _observation(answer: Answer, recognised: bool) -> NDArray[np.float16]:
    parts = [part.float().cpu() for part in (answer.cues, answer.appearance) if part is not None]
    row = torch.cat([torch.tensor([float(recognised)]), *parts])
    return row.half().nan_to_num().numpy().copy()  # A view would keep its tensor alive.


def _given(item: Item) -> Objects:
    """Return the labelled boxes of an input's own scene graph."""
    graph = item.sample.graph
    labels = [found.label for found in graph.objects] if graph else []
    return list(zip(labels, graph.unit_boxes(), strict=True)) if graph else []

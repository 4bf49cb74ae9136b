"""What a loaded model offers. Evaluation, the leaderboard, reports and pages stand on this."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from typing import Any, cast, overload

import torch

from zoo import limits
from zoo._util.arguments import typed
from zoo.data.batches import Item, UntilError, ahead, chunks
from zoo.data.inputs import (
    Input,
    held,
    is_several,
)
from zoo.errors import ZooError
from zoo.model.captions import Caption, Captions, confidence_of
from zoo.model.describer import Describer

BATCH_SIZE = 32


class LoadedModel(Describer):
    @overload
    def caption(self, inputs: Input, **options: Any) -> Caption: ...
    @overload
    def caption(self, inputs: Iterable[Input], **options: Any) -> Captions: ...
    def caption(self, inputs: Input | Iterable[Input], **options: Any) -> Caption | Captions:
        """Caption a file, a picture, an RGB array or a `SceneGraph`. Several give a list.

        Options are those of `stream`, and of the search: `beam`, `length_penalty`,
        `min_length`, `max_length`, `diversity`, `sample`, `temperature`, `top_k` and `top_p`.
        """
        captions = Captions()
        for result in self.stream(inputs, **options):
            if isinstance(result, ZooError):
                raise result
            captions.append(result)
        return captions if is_several(inputs) else captions[0]

    __call__ = caption

    @typed
    def stream(
        self,
        inputs: Input | Iterable[Input],
        *,
        batch_size: int = BATCH_SIZE,
        seed: int | None = None,
        fps: float | None = None,
        live: bool | None = None,
        min_precision: float | None = None,
        **options: Any,
    ) -> Iterator[Caption | ZooError]:
        """Yield, in order, each input's caption or its error. Memory does not grow with them.

        With `fps`, the inputs are the frames of one recording. A `live` stream, which a batch
        size of 1 implies, never waits for later frames. If `inputs` raises, the frames that it
        gave are answered first.
        """
        if operator.index(batch_size) < 1:
            raise ZooError("The batch size must be at least 1.")
        if fps is not None and not 0 < fps < math.inf:
            raise ZooError(f"fps must be above 0, not {fps}.")
        search, live = self.search(**options), batch_size == 1 if live is None else live

        def read(source: Input) -> Item | ZooError:
            try:
                return self.read(source)
            except ZooError as error:
                return error

        sources: Any = inputs if is_several(inputs) else [inputs]
        if not (live or isinstance(sources, Sized)):
            sources = map(held, sources)
        taken = UntilError(sources)
        items = map(read, taken) if live else ahead(read, taken, batch_size)
        frames = (
            (place / (fps or 1), item if isinstance(item, Item) else None, item)
            for place, item in enumerate(items)
        )
        generator, thresholds = self.generator(seed), self.thresholds(min_precision)
        followed = self.follow(frames, search, batch_size, generator, bool(fps), live, thresholds)
        return taken.then_raise(caption or cast(ZooError, item) for item, caption in followed)

    @typed
    @torch.no_grad()
    def candidates(
        self, source: Input, n: int = 5, *, seed: int | None = None, **options: Any
    ) -> Captions:
        """Return up to `n` different sentences for one input, the best first.

        Each is the input's caption with that sentence as its `text` and its `guess`. An input
        for which the model has no sentence gives its caption alone.
        """
        if not 1 <= n <= limits.BEAM:
            raise ZooError(f"n must be from 1 to {limits.BEAM}, not {n}.")
        item, search, thresholds = self.read(source), self.search(**options), self.thresholds()
        item = replace(item, tensor=self._batch([item]).embedded[0], embedded=True)
        lexicon = thresholds.speaker.lexicon if thresholds.speaker else None
        (answer,) = self.answers([item], search, n, self.generator(seed), lexicon)
        if lexicon or (n <= search.beam and not search.sample):
            caption = self._judged(item, answer, thresholds)
        else:  # Its status rests on its one sentence, and a wider search may put another first.
            (caption,) = self.describe([item], search, self.generator(seed))
        if caption.status in ("blank", "unfamiliar"):
            return Captions([caption])
        found = list({c.text: c for c in answer.candidates if c.text}.values())
        if search.sample:
            found.sort(key=lambda candidate: -candidate.log_probability)
        each = [
            replace(
                caption,
                text=c.text,
                guess=c.text,
                confidence=confidence_of(c),
                truncated=c.truncated,
                log_probability=c.log_probability,
            )
            for c in found[:n]
        ]
        return Captions(each or [caption])

    @typed
    @torch.no_grad()
    def score(self, source: Input, sentences: Sequence[str]) -> list[float]:
        """Return the log-probability of each sentence for one input, its end included."""
        sentences = sentences if isinstance(sentences, str) else list(sentences)
        if isinstance(sentences, str) or not all(isinstance(text, str) for text in sentences):
            raise ZooError('Give a list of sentences to score, such as ["a hook is cutting"].')
        if any(len(text.split()) > limits.SENTENCE_WORDS for text in sentences):
            raise ZooError(f"A sentence passes the limit of {limits.SENTENCE_WORDS} words.")
        batch = self._batch([self.read(source)])
        parts = chunks(sentences, BATCH_SIZE)
        found = (self._running.log_probabilities(batch, [part])[0].sum(-1) for part in parts)
        return [value for values in found for value in values.tolist()]

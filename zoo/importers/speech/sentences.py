"""From utterances to timed sentences.

Utterances are packed into Whisper's window without the pauses between them. Whisper says where the
sentences part, and the voice detector's times, which are finer, then say when.
"""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from zoo._util.words import words
from zoo.importers.speech.transcripts import Sentence
from zoo.importers.speech.voice import Utterance, loud
from zoo.importers.speech.whisper import Whisper, Word
from zoo.video.packets import Span

WINDOW = 30.0
PAUSE = 3.0
"""No sentence goes on after so many seconds of silence."""
COMMAS = ",;\u3001\uff0c"
COMMA_PAUSE = 1.0
"""Whisper hears no pause at its length, so may write a comma before one of so many seconds."""
LONGEST = 15.0
"""Whisper may write no full stops. A sentence of more seconds is cut at its longest pause."""
UNMISSABLE = 1.5
"""An utterance of so many seconds holds a word."""
ECHO = 4
"""So many of the prompt's terms in their order were not spoken."""
CROWD = 12
"""Nobody says so many words within a second."""
_LOOP = re.compile(r"( \S+(?: \S+){0,20}?)\1{3}(?= |$)")
_ASIDE = re.compile(r"\[.*?]|\(.*?\)|\*.*?\*|[\u266a\u266b]")
"""As in [BLANK_AUDIO] and (suction), which Whisper learned from subtitles."""


def _placed(written: Sequence[Word], window: Sequence[Utterance]) -> list[list[Word]]:
    """Return each utterance's words, timed on the recording's clock."""
    starts = [0.0, *itertools.accumulate(utterance.seconds for utterance in window[:-1])]
    placed: list[list[Word]] = [[] for _ in window]
    for word in written:
        place = bisect.bisect(starts, word.end) - 1
        end = window[place].sound_start + word.end - starts[place]
        placed[place].append(Word(word.text, min(max(end, window[place].start), window[place].end)))
    return placed


def _spans(placed: Sequence[Sequence[Word]], window: Sequence[Utterance]) -> Iterator[Span]:
    for own, utterance in zip(placed, window, strict=True):
        if own:
            yield from itertools.pairwise(
                [utterance.start, *(word.end for word in own[:-1]), utterance.end]
            )


def _spaced(text: str) -> str:
    return "".join(f" {word}" for word in words(text))


def _loops(written: Sequence[Word]) -> bool:
    crowded = any(b.end - a.end < 1 for a, b in zip(written, written[CROWD:], strict=False))
    return crowded or bool(_LOOP.search(_spaced("".join(word.text for word in written))))


def _echoes(written: Sequence[Word], terms: Sequence[str]) -> bool:
    """Whether it lists the prompt's terms, or has no other words."""
    said = _spaced("".join(word.text for word in written))
    lists = (_spaced(" ".join(terms[n : n + ECHO])) for n in range(len(terms) - ECHO + 1))
    only_terms = said and set(said.split()) <= set(words(" ".join(terms)))
    return bool(only_terms) or any(f"{listed} " in f"{said} " for listed in lists)


def _parts(spans: Sequence[Span], first: int, last: int) -> Iterator[tuple[int, int]]:
    """Cut the words from `first` up to `last` where they cannot be one sentence."""

    def pause(place: int) -> tuple[float, float]:
        return spans[place][0] - spans[place - 1][1], -abs(place - (first + last) / 2)

    cut = max(range(first + 1, last), key=pause, default=None)
    if cut and (pause(cut)[0] >= PAUSE or spans[last - 1][1] - spans[first][0] > LONGEST):
        yield from _parts(spans, first, cut)
        yield from _parts(spans, cut, last)
    else:
        yield first, last


def _sentences(texts: Sequence[str], spans: Sequence[Span], language: str) -> Iterator[Sentence]:
    from sentencex import get_sentence_boundaries

    ends = list(itertools.accumulate(map(len, texts)))
    found = get_sentence_boundaries(language, "".join(texts))
    cuts = {0, len(texts), *(bisect.bisect(ends, each["end_index"]) for each in found)}
    for place, (before, after) in enumerate(itertools.pairwise(spans)):
        if texts[place][-1] in COMMAS and after[0] - before[1] >= COMMA_PAUSE:
            cuts.add(place + 1)
    for sentence in itertools.pairwise(sorted(cuts)):
        for first, last in _parts(spans, *sentence):
            text = " ".join(_ASIDE.sub("", "".join(texts[first:last])).split())
            if words(text := text.lstrip("-> ").rstrip(COMMAS)):
                yield Sentence(text, spans[first][0], spans[last - 1][1], language)


class Transcriber:
    """Writes down one recording. Without a language, it keeps the first that it is sure of."""

    def __init__(self, whisper: Whisper, language: str | None) -> None:
        self._whisper, self._language = whisper, language
        self.lost: list[Span] = []
        """The utterances of which Whisper could make nothing but a loop."""

    def sentences(self, utterances: Iterable[Utterance]) -> Iterator[Sentence]:
        window: list[Utterance] = []
        for utterance in utterances:
            while window and sum(each.seconds for each in (*window, utterance)) > WINDOW:
                found = self._read(window)
                if len(found) > 1 and utterance.start - found[-1].end < PAUSE:
                    # Whisper ends a window with a full stop, so the last sentence is heard again.
                    again = found.pop().start
                    rest = [each.since(again) for each in window if each.end > again]
                    window = rest if again > window[0].start else []
                else:
                    window = []
                yield from found
            window.append(utterance)
        yield from self._read(window) if window else ()

    def _read(self, window: Sequence[Utterance]) -> list[Sentence]:
        """Where Whisper loops, echoes or skips, hear each half alone, and at last unprompted."""
        heard = self._whisper.listen(loud(np.concatenate([each.sound for each in window])))
        if not heard.is_speech:
            return self._halves(window) if len(window) > 1 else []
        language = self._language or heard.language
        if heard.sure_of_language and heard.seconds > WINDOW / 3:
            self._language = language
        written = self._whisper.write(heard, language, prompted=True)
        failed = written is None or _loops(written) or _echoes(written, self._whisper.terms)
        placed = _placed(written or (), window)
        pairs = zip(placed, window, strict=True)
        if failed or any(not own and each.end - each.start > UNMISSABLE for own, each in pairs):
            if len(window) > 1:
                return self._halves(window)
            written = self._whisper.write(heard, language, prompted=False)
            if written is None or _loops(written):
                self.lost.append((window[0].start, window[0].end))
                return []
            placed = _placed(written, window)
        texts = [word.text for own in placed for word in own]
        return list(_sentences(texts, list(_spans(placed, window)), language))

    def _halves(self, window: Sequence[Utterance]) -> list[Sentence]:
        """Cut at the longest pause near the middle."""
        places = range(max(len(window) // 4, 1), len(window) - len(window) // 4)
        cut = max(places, key=lambda place: window[place].start - window[place - 1].end)
        return self._read(window[:cut]) + self._read(window[cut:])

"""Cutting speech into sentences, with a stand-in for Whisper that has its habits."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.facts.lexicon import load_lexicon
from zoo.importers.speech.narration import terms_of
from zoo.importers.speech.sentences import Transcriber
from zoo.importers.speech.sound import RATE
from zoo.importers.speech.transcripts import Sentence, maybe_names
from zoo.importers.speech.voice import utterances
from zoo.importers.speech.whisper import Word

WORD = 0.5


class Listener:
    """Each word of the script sounds as its own number. `habit` may spoil what is written."""

    terms = ("grasper", "hook", "cystic duct", "liver", "gut")

    def __init__(self, script, habit):
        self.script, self.habit = script, habit

    def listen(self, sound):
        assert len(sound) <= 30 * RATE
        seconds = len(sound) / RATE
        return SimpleNamespace(
            sound=sound, seconds=seconds, is_speech=True, language="en", sure_of_language=True
        )

    def write(self, heard, language, prompted):
        ends = np.flatnonzero(np.diff(heard.sound, append=0) * heard.sound)
        texts = (self.script[int(number) - 1] for number in heard.sound[ends])
        said = [Word(f" {text}", (n + 0.5) / RATE) for text, n in zip(texts, ends, strict=True)]
        said[-1] = Word(said[-1].text.rstrip(".") + ".", said[-1].end)
        return self.habit(said, prompted)


@pytest.fixture
def transcribe(monkeypatch):
    monkeypatch.setattr("zoo.importers.speech.sentences.loud", lambda sound: sound)

    def transcribe(parts, habit=lambda said, prompted: said):
        """Each part is a pause, and the words that follow it."""
        script, spans, sound, time = [], [], [], 0
        for pause, text in parts:
            numbers = len(script) + 1 + np.arange(len(text.split()), dtype=np.float32)
            script += text.split()
            sound += [np.zeros(round(pause * RATE), np.float32), numbers.repeat(int(WORD * RATE))]
            spans.append((time + pause, time := time + pause + WORD * len(numbers)))
        transcriber = Transcriber(Listener(script, habit), None)
        found = transcriber.sentences(utterances(sound, spans))
        transcribe.lost = transcriber.lost
        return [(each.text, round(each.start, 2), round(each.end, 2)) for each in found]

    return transcribe


@given(
    st.lists(
        st.tuples(st.sampled_from([0.25, 1, 2, 20]), st.integers(2, 12), st.integers(2, 12)),
        min_size=4,
        max_size=12,
    )
)
def test_each_sentence_comes_once_whole_and_on_time_wherever_windows_end(transcribe, shapes):
    parts, expected, time, names = [], [], 0, (f"word{n}" for n in itertools.count())
    for pause, *lengths in shapes:  # The speaker takes a breath within each sentence.
        head, tail = (" ".join(itertools.islice(names, length)) for length in lengths)
        parts += [(pause, head.capitalize()), (0.5, f"{tail}.")]
        start, time = time + pause, time + pause + 0.5 + WORD * sum(lengths)
        expected.append((f"{head.capitalize()} {tail}.", start, time))
    assert transcribe(parts) == expected


def test_sentences_part_at_full_stops_and_long_pauses_and_not_at_titles(transcribe):
    parts = [
        (1, "Ask Dr. Lee. Cut 3.5 cm,"),
        (1.5, "then clip"),
        (5, "and wait. (suction) [MUSIC]"),
    ]
    assert transcribe(parts) == [
        ("Ask Dr. Lee.", 1, 2.5),
        ("Cut 3.5 cm", 2.5, 4),
        ("then clip", 5.5, 6.5),
        ("and wait.", 11.5, 12.5),
    ]


def test_speech_without_full_stops_is_cut_at_its_longest_pause(transcribe):
    a, b, c = (" ".join(f"{letter}{n}" for n in range(12)) for letter in "abc")
    assert transcribe([(0, a), (0.25, b), (0.75, c)]) == [(f"{a} {b}", 0, 12.25), (f"{c}.", 13, 19)]


def spread(text, said):
    return [Word(f" {word}", 0.1 + n * said[-1].end / 40) for n, word in enumerate(text.split())]


HABITS = {
    "echoes": lambda said, prompted: (
        spread("So, grasper, hook, cystic duct, liver.", said) + said if prompted else said
    ),
    "says a term": lambda said, prompted: spread("Hook.", said) if prompted else said,
    "loops": lambda said, prompted: said + spread("Thank you. " * 5, said) if prompted else said,
    "never stops": lambda said, prompted: None if len(said) > 4 else said,
    "skips": lambda said, prompted: said[:4],
}


@pytest.mark.parametrize("habit", HABITS)
def test_whispers_bad_habits_leave_no_trace(transcribe, habit):
    parts = [(1, "Lift the liver now."), (1, "Then cut the duct."), (1, "Now take it out.")]
    assert transcribe(parts, HABITS[habit]) == [
        (text, 3 * n + 1, 3 * n + 3) for n, (_, text) in enumerate(parts)
    ]


def test_what_was_truly_repeated_or_listed_is_kept(transcribe):
    parts = [(1, "Push it in.")] * 5 + [(1, "Grasper, hook, cystic duct, liver.")]
    assert [text for text, _, _ in transcribe(parts)] == [text for _, text in parts]


def test_speech_that_only_ever_loops_gives_no_text_and_is_reported(transcribe):
    assert transcribe([(2, "Lift the liver.")], lambda said, _: spread("the " * 9, said)) == []
    assert transcribe.lost == [(2, 3.5)]


def test_the_prompt_has_each_name_and_no_mere_inflection():
    terms = terms_of(load_lexicon("cholecystectomy"))
    assert {"grasper", "cystic duct", "coagulate", "clip applier"} <= set(terms)
    assert not {"graspers", "coagulating"} & set(terms)


@pytest.mark.parametrize(
    ("text", "language", "names"),
    [
        ("Sarah, I'm holding the Veress needle for Dr. Lee.", "en", ["Sarah", "Lee"]),
        ("Next is record 884211, born 3.5.1961, with 3-0 silk.", "en", ["884211", "3.5.1961"]),
        ("Die Leber von Frau Anna Weber hält der Haken.", "de", ["Anna", "Weber"]),
    ],
)
def test_names_and_numbers_are_pointed_out(text, language, names):
    assert maybe_names(Sentence(text, 0, 1, language), {"veress"}, "Sarah".__eq__) == names

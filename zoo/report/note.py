"""From an operation's phases and events to the draft of its note.

A draft states only what was recognised, each thing with its moment. The rest is left blank.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from zoo.phases import Course, Event, Phase, Procedure
from zoo.report.draft import LEAST_GAP, Clip, Draft, Prose, Step, Words, moment, plain
from zoo.report.note_template import Template, pieces
from zoo.report.usual import usual_lengths, usually_before
from zoo.report.wording import lasting

UNSURE_START = 30.0
"""A start that could be off by more seconds than this is given as a range too."""


def draft_note(
    course: Course,
    procedure: Procedure,
    template: Template,
    span: tuple[float, float],
    truncated: bool = False,
    caveats: tuple[str, ...] = (),
) -> Draft:
    """Return the note of a recording that lasts for `span`."""
    phrases, unnamed = template.phrases, _said(template.phrases.unnamed)
    steps, reached = list[Step](), span[0]
    for phase in (*course.phases, None):
        start = phase.start if phase else span[1]
        if start - reached > LEAST_GAP:
            steps.append(Step(None, unnamed, (reached, start)))
        if phase:
            cut_off = truncated and span[1] - phase.end <= LEAST_GAP
            words = _sentences(_account(phase, course, procedure, template, cut_off))
            step = _step(phase.name, procedure, template, phase)
            named = tuple(_in_view(phase, course, procedure))
            steps.append(replace(step, words=words, instruments=named))
            reached = phase.end
    place = 0
    for name in procedure.names:
        if name not in (names := [step.phase for step in steps]):
            steps.insert(place, _step(name, procedure, template))
            place += 1
        else:
            place = names.index(name) + 1

    whole = course.whole and not truncated
    scope = _said(phrases.truncated, end=moment(span[1]).text) if truncated else ""
    return Draft(
        title=_said(template.title),
        whole=whole,
        scope="" if whole else scope or _said(phrases.partial),
        caveats=caveats,
        opening=tuple(map(_said, template.opening)),
        steps=tuple(steps),
        closing=tuple(map(_said, template.closing)),
        usual_order=tuple(procedure.names),
        event_titles={name: _said(event.title) for name, event in template.events.items()},
        not_seen=_said(phrases.not_seen),
        unnamed=unnamed,
        clip=_clip(course.events, template, span),
    )


def _step(name: str, procedure: Procedure, template: Template, seen: Phase | None = None) -> Step:
    phrases, wording = template.phrases, template.phases[name]
    usual, longest, if_longer = None, None, ""
    if lengths := usual_lengths(procedure).get(name):
        usual, longest = lengths.median, lengths.longest
        unit = 60 if usual >= 60 else 1
        if_longer = _said(phrases.too_long, usual=lasting(unit * round(usual / unit)))
    follows = tuple(other for other in procedure.names if usually_before(other, name, procedure))
    before = _said(template.phases[follows[-1]].title) if follows else ""
    return Step(
        phase=name,
        title=_said(wording.title),
        span=(seen.start, seen.end) if seen else None,
        doubt=_doubt(seen, phrases.unsure_start) if seen else (),
        blanks=tuple(map(_said, wording.blanks)),
        usual=usual,
        longest=longest,
        if_longer=if_longer,
        follows=follows,
        if_earlier=before and _said(phrases.out_of_order, step=before),
    )


def _doubt(phase: Phase, sentence: str) -> Prose:
    earliest, latest = (phase.start if t is None else t for t in (phase.earliest, phase.latest))
    if max(phase.start - earliest, latest - phase.start) <= UNSURE_START:
        return ()
    return _fill(sentence, start=moment(earliest), end=moment(latest))


def _account(
    phase: Phase, course: Course, procedure: Procedure, template: Template, cut_off: bool
) -> Iterator[Prose]:
    """Yield the sentences of a phase that was seen."""
    phrases = template.phrases
    if text := template.phases[phase.name].text:
        yield _fill(text, start=moment(phase.start), end=moment(phase.end))
    for name in (name for name, kind in procedure.events.items() if kind.phase == phase.name):
        wording = template.events[name]
        title = Words(_said(wording.title))
        # One clipping may be seen as two, and two as one. So they are told as one span, uncounted.
        if own := [e for e in course.events if e.name == name and _home(e, phase, course) is phase]:
            start, end = moment(own[0].start), moment(own[-1].end)
            yield _fill(wording.text or phrases.event, event=title, start=start, end=end)
        else:
            yield _fill(wording.not_seen or phrases.event_not_seen, event=title)
    listed: list[Words] = []
    for instrument, time in _in_view(phase, course, procedure).items():
        listed += [Words(", "), Words(_said(template.instruments[instrument]), time)]
    if listed:
        yield _fill(phrases.instruments, instruments=tuple(listed[1:]))
    if cut_off:
        yield _fill(phrases.cut_off)


def _in_view(phase: Phase, course: Course, procedure: Procedure) -> dict[str, float]:
    """Return a phase's instruments with their moments. An event's counts, however brief."""
    found = {seen.instrument: seen.key_time for seen in phase.instruments}
    for event in course.events:
        kind = procedure.events[event.name]
        own = kind.phase == phase.name and _home(event, phase, course) is phase
        if own and kind.cue in procedure.phases[phase.name].instruments:
            found.setdefault(kind.cue, event.key_time)
    return found


def _home(event: Event, like: Phase, course: Course) -> Phase:
    """Return the nearest phase of a kind, since an operation may come back to one."""
    kind = (phase for phase in course.phases if phase.name == like.name)
    return min(kind, key=lambda phase: max(phase.start - event.start, event.start - phase.end))


def _clip(events: Sequence[Event], template: Template, span: tuple[float, float]) -> Clip | None:
    rule = template.clip
    if not (seen := [event for name in rule.events for event in events if event.name == name]):
        return None
    start, end = seen[0].start - rule.before, seen[0].end + rule.after
    return Clip(_said(rule.title), max(start, span[0]), min(end, span[1]))


def _fill(sentence: str, **values: Words | Prose) -> Prose:
    found: list[Words] = []
    for text, name in pieces(sentence):
        value = () if name is None else values[name]
        found += [Words(text), *([value] if isinstance(value, Words) else value)]
    return tuple(words for words in found if words.text)


def _said(sentence: str, **values: str) -> str:
    return plain(_fill(sentence, **{name: Words(text) for name, text in values.items()}))


def _sentences(sentences: Iterator[Prose]) -> Prose:
    """Put sentences in a row, and join the words that link to nothing."""
    row = [words for sentence in sentences for words in (Words(" "), *sentence)][1:]
    found: list[Words] = []
    for unlinked, run in groupby(row, key=lambda words: words.time is None):
        together = tuple(run)
        found += [Words(plain(together))] if unlinked else together
    return tuple(found)

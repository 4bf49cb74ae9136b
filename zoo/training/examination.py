"""How well a taught model learned: its calibration on left-out frames, and a table of advice."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from zoo.data.sample import Sample
from zoo.data.scene import Fact
from zoo.errors import counted
from zoo.evaluation.calibrate import truth_of
from zoo.facts.beliefs import LEAST_STATED, NEVER, Speaker, class_of, log_odds
from zoo.facts.calibration import IDENTITY, fit_facts
from zoo.facts.lexicon import Lexicon
from zoo.facts.records import ClassRecord, Curve, FactCalibration, Finding
from zoo.facts.trials import Trial, measure
from zoo.interfaces.teaching import Role
from zoo.training.sampling import fold_groups
from zoo.training.syllabus import ROLES, table_of

SEVERAL = 3
RUNS = 3
"""The stretches that each fold takes, since an instrument comes in few."""
MISTAKEN = 0.05
"""A kept class that is wrongly stated of a larger share of the frames must be surer."""
CONFUSED = 0.25
ENOUGH, FOUND = 30, 0.7
"""The examples that a class should have, and the share of them that should be found."""
TITLE = "What it was taught"
HEADER = ("What", "Kind", "Origin", "Examples", "Videos", "Stated", "Right", "Found", "Advice")

Heirs = Mapping[tuple[Role, str], str | None]
"""The new name of each of the parent's classes."""


def folds_of(samples: Sequence[Sample], count: int) -> list[list[Sample]]:
    """Deal whole videos. Where those are few, deal their stretches as well, or instead.

    Heads that learn from one video of two do far worse than the final ones, and a stretch of a
    video that they know is far easier than a new one. Frames without a group are one video.
    """
    grouped = [replace(sample, group=sample.group or "") for sample in samples]
    parts = fold_groups(grouped, count)
    videos = [[sample for sample in samples if (sample.group or "") in part] for part in parts]
    if len({sample.group for sample in grouped}) >= SEVERAL:
        return videos
    ordered = sorted(samples, key=lambda sample: (sample.group or "", sample.time or 0, sample.id))
    runs, stretches = min(RUNS * count, len(ordered)), defaultdict(list)
    for place, sample in enumerate(ordered):
        stretches[place * runs // len(ordered) % count].append(sample)
    return [*videos * (len(videos) > 1), *stretches.values()]


@dataclass(frozen=True)
class Examination:
    lexicon: Lexicon
    parent: FactCalibration | None
    heirs: Heirs
    min_precision: float
    videos: int
    known: bool = False
    """Whether the parent was trained on any of them."""

    @property
    def _independent(self) -> bool:
        """Whether each left-out frame is of a video that its judge never saw."""
        return self.videos >= SEVERAL and not self.known

    @property
    def _kept(self) -> dict[Fact, Fact]:
        """The parent's name for each instrument and finding that it hands on."""
        facts: dict[Role, Callable[[str], Fact]] = {"instrument": Fact, "finding": Fact.of_finding}
        pairs = ((facts.get(role), old, new) for (role, old), new in self.heirs.items())
        return {fact(new): fact(old) for fact, old, new in pairs if fact and new and self.parent}

    def unmeasured(self) -> FactCalibration:
        """Return a calibration that has only the parent's curves for the kept classes."""
        own, parent = {}, self.parent
        if parent:
            curves = parent.class_curves
            own = {
                class_of(new): curves.get(class_of(old), parent.curves[0])
                for new, old in self._kept.items()
            }
        return FactCalibration(
            lexicon=self.lexicon.file,
            source="heads",
            curves=(IDENTITY, IDENTITY, IDENTITY),
            class_curves=own,
            min_precision=self.min_precision,
        )

    def _handed_on(self, trials: Sequence[Trial], fact: Fact) -> Curve | None:
        """Return the parent's curve for a kept class, lowered until its mistakes are few.

        Give None if the examples are enough for a curve of its own.
        """
        assert self.parent is not None
        least = Speaker(self.parent, self.min_precision).rule.threshold(self._kept[fact])
        shown = sum(trial.weight for trial in trials if fact in trial.truth)
        if shown >= (LEAST_STATED if least == NEVER else ENOUGH):
            return None
        slope, intercept = self.unmeasured().class_curves[class_of(fact)]
        believed = [trial for trial in trials if fact in trial.beliefs]
        odds = np.array([slope * log_odds(trial.beliefs, fact) for trial in believed])
        true = np.array([trial.weight * (fact in trial.truth) for trial in believed])
        false = np.array([trial.weight for trial in believed]) - true
        usual = MISTAKEN * sum(trial.weight for trial in trials)
        while True:
            said = expit(odds + intercept) >= least
            if said @ false <= max(usual, said @ true * (1 / self.min_precision - 1)):
                return slope, round(intercept, 4)
            intercept -= 0.25

    def calibration(self, trials: Sequence[Trial], frames: int) -> FactCalibration:
        """Fit the trials. A kept class with few examples is stated much as the parent stated it."""
        handed = {fact: curve for fact in self._kept if (curve := self._handed_on(trials, fact))}
        telling = [
            trial._replace(beliefs={f: p for f, p in trial.beliefs.items() if f not in handed})
            for trial in trials
        ]
        facts = fit_facts(telling, self.lexicon, "heads", self.min_precision, frames, self.videos)
        curves = facts.class_curves | {class_of(fact): curve for fact, curve in handed.items()}
        speaker = Speaker(facts := facts.model_copy(update={"class_curves": curves}))
        honest = [trial._replace(beliefs=speaker.calibrated(trial.beliefs)) for trial in trials]
        points = []
        for aim in (point.aim for point in facts.points if point.aim):
            rule = Speaker(facts, aim).rule
            # With one video nothing shows how a new one goes, so each fact must reach the aim.
            least = {key: max(at, aim * (self.videos == 1)) for key, at in rule.own.items()}
            if self.parent:
                before = Speaker(self.parent, aim).rule
                least |= {rule.key(fact): before.threshold(self._kept[fact]) for fact in handed}
            rule = replace(rule, lowest=min(least.values()), own=least)
            point = measure(honest, rule, self.lexicon.file, aim)
            points.append(point.model_copy(update={"reached": point.reached and self._independent}))
        bins = facts.reliability if self._independent else ()
        return facts.model_copy(update={"points": tuple(points), "reliability": bins})

    def mistaken(self, trials: Sequence[Trial]) -> set[str]:
        """Return the kept classes that the parent often states wrongly, in trials of its own."""
        wrong = Counter[str]()
        if self.parent:
            speaker = Speaker(self.parent)
            for trial in trials:
                said = speaker.rule.sure(speaker.calibrated(trial.beliefs))
                believed = (new for new, old in self._kept.items() if old in said)
                wrong.update(fact.subject for fact in believed if fact not in trial.truth)
        return {name for name, count in wrong.items() if count > CONFUSED * len(trials)}

    def table(
        self, samples: Sequence[Sample], speaker: Speaker, mistaken: Collection[str]
    ) -> Finding:
        """Give each class of the lexicon a row, but for the verbs and targets that nothing used.

        `mistaken` are the kept classes for which the parent often took something else.
        """
        examples, videos = Counter[tuple[str, str]](), defaultdict[tuple[str, str], set[str]](set)
        for sample in samples:
            for key in _classes_in(truth_of(sample, self.lexicon)):
                examples[key] += 1
                videos[key].add(sample.group or "")
        records = {(str(record.kind), record.name): record for record in speaker.table}
        kept = {(role, new) for (role, _), new in self.heirs.items()}
        rows = []
        for key in ((role, name) for role in ROLES for name in table_of(self.lexicon.file, role)):
            record, count, old = records.get(key), examples[key], key in kept
            if key[0] in ("verb", "target") and not count and not (record and record.stated):
                continue
            right = round(record.stated * (record.precision or 0)) if record else 0
            advice = _advice(record, count, len(videos[key]), old, speaker.min_precision)
            if key[0] in ("instrument", "finding"):
                if key[1] in mistaken and count < LEAST_STATED:
                    advice = f"looks like something else, so may be lost: label {ENOUGH} frames"
                elif count == len(samples):
                    advice = "in every frame: label some without it"
            rows.append(
                (
                    key[1].replace("_", " "),
                    key[0],
                    "kept" if old else "new",
                    str(count),
                    str(len(videos[key])),
                    str(record.stated) if record else "",
                    f"{record.precision or 0:.0%}" if record and record.stated else "",
                    f"{min(right / record.present, 1):.0%}" if record and record.present else "",
                    advice,
                )
            )
        where = (
            "videos that were left out in turn"
            if self._independent
            else "frames that were left out in turn. It had seen other frames of their videos, so "
            "it promises no precision for a new one"
        )
        note = (
            "Stated counts the frames of which it said so, Right is the share of those that were "
            f"true, and Found the share of the examples that it stated. They are from {where}."
        )
        return Finding(title=TITLE, note=note, header=HEADER, rows=tuple(rows))


def _classes_in(facts: Collection[Fact]) -> set[tuple[str, str]]:
    found = {("finding", fact.finding) for fact in facts if fact.finding}
    for fact in (fact for fact in facts if fact.instrument):
        parts = zip(("instrument", "verb", "target"), fact, strict=True)
        found |= {(role, name) for role, name in parts if name}
    return found


def _advice(record: ClassRecord | None, examples: int, videos: int, kept: bool, aim: float) -> str:
    stated, precision = (record.stated, record.precision or 0) if record else (0, 0)
    never = record is not None and record.threshold == NEVER
    wrong = never or (stated >= LEAST_STATED / 2 and precision < aim)
    if not examples and not wrong:
        return "as before, and not tested" if kept else f"not learned: label {ENOUGH} frames"
    missed = bool(record and stated * precision < FOUND * record.present)
    causes = ["never stated" if never else "often wrong"] * wrong or ["often missed"] * missed
    if not causes and videos > 1 and stated >= LEAST_STATED:
        return ""
    more = counted(ENOUGH - examples, "more frame") if examples < ENOUGH else "more frames"
    advice = f"label {more}{', in other videos' * (videos == 1)}"
    return ": ".join([*causes, advice + ", and what it is mistaken for" * wrong])

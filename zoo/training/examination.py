"""How well a taught model learned: its calibration on left-out frames, and a table of advice."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from zoo.data.sample import Sample
from zoo.data.scene import Fact
from zoo.errors import counted
from zoo.evaluation.calibrate import truth_of
from zoo.facts.beliefs import LEAST_STATED, NEVER, Speaker, class_of
from zoo.facts.calibration import IDENTITY, fit_facts
from zoo.facts.lexicon import Lexicon
from zoo.facts.records import ClassRecord, FactCalibration, Finding
from zoo.facts.trials import Trial, measure
from zoo.interfaces.teaching import Role
from zoo.training.sampling import fold_groups
from zoo.training.syllabus import ROLES, table_of

RUNS = 3
"""The stretches of a single video that each fold takes, since an instrument comes in few."""
MISTAKEN = 0.05
"""A kept class that is wrongly stated of a larger share of the frames is calibrated anew."""
ENOUGH, FOUND = 30, 0.7
"""The examples that a class should have, and the share of them that should be found."""
TITLE = "What it was taught"
HEADER = ("What", "Kind", "Origin", "Examples", "Videos", "Stated", "Right", "Found", "Advice")

Heirs = Mapping[tuple[Role, str], str | None]
"""The new name of each of the parent's classes."""


def folds_of(samples: Sequence[Sample], count: int) -> list[list[Sample]]:
    """Deal whole videos, or else the stretches of the only one. Frames without a group are one."""
    grouped = [replace(sample, group=sample.group or "") for sample in samples]
    if len(parts := fold_groups(grouped, count)) > 1:
        return [[sample for sample in samples if (sample.group or "") in part] for part in parts]
    ordered = sorted(samples, key=lambda sample: (sample.time or 0, sample.id))
    runs = min(RUNS * count, len(ordered))
    folds = defaultdict(list)
    for place, sample in enumerate(ordered):
        folds[place * runs // len(ordered) % count].append(sample)
    return list(folds.values())


@dataclass(frozen=True)
class Examination:
    lexicon: Lexicon
    parent: FactCalibration | None
    heirs: Heirs
    min_precision: float
    independent: bool
    """Whether each left-out frame is of a video that its judge, and the parent, never saw."""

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

    def _untested(self, trials: Sequence[Trial]) -> set[Fact]:
        """Return the kept classes that the frames neither show often nor prove wrong."""
        speaker, frames = Speaker(self.unmeasured()), sum(trial.weight for trial in trials)
        shown, mistaken = defaultdict[Fact, float](float), defaultdict[Fact, float](float)
        for trial in trials:
            beliefs = speaker.calibrated(trial.beliefs)
            for fact in self._kept:
                shown[fact] += trial.weight * (fact in trial.truth)
                wrong = fact not in trial.truth and beliefs.get(fact, 0) >= 0.5
                mistaken[fact] += trial.weight * wrong
        return {
            f for f in self._kept if shown[f] < LEAST_STATED and mistaken[f] <= MISTAKEN * frames
        }

    def calibration(self, trials: Sequence[Trial], frames: int, videos: int) -> FactCalibration:
        """Fit the trials. A kept class that they do not test is stated as the parent stated it."""
        untested, start = self._untested(trials), self.unmeasured()
        telling = [
            trial._replace(beliefs={f: p for f, p in trial.beliefs.items() if f not in untested})
            for trial in trials
        ]
        facts = fit_facts(telling, self.lexicon, "heads", self.min_precision, frames, videos)
        own = {class_of(fact): start.class_curves[class_of(fact)] for fact in untested}
        facts = facts.model_copy(update={"class_curves": facts.class_curves | own})
        speaker = Speaker(facts)
        honest = [trial._replace(beliefs=speaker.calibrated(trial.beliefs)) for trial in trials]
        points = []
        for aim in (point.aim for point in facts.points if point.aim):
            rule = Speaker(facts, aim).rule
            # Frames of a video that it learned from flatter it, so each fact must reach the aim.
            least = {key: max(at, 0 if self.independent else aim) for key, at in rule.own.items()}
            for new, old in self._kept.items():
                before = Speaker(self.parent, aim).rule.threshold(old) if self.parent else aim
                if new in untested:
                    least[rule.key(new)] = before
                elif not self.independent:
                    least[rule.key(new)] = max(rule.threshold(new), min(before, aim))
            rule = replace(rule, lowest=min(least.values()), own=least)
            point = measure(honest, rule, self.lexicon.file, aim)
            points.append(point.model_copy(update={"reached": point.reached and self.independent}))
        bins = facts.reliability if self.independent else ()
        return facts.model_copy(update={"points": tuple(points), "reliability": bins})

    def table(self, samples: Sequence[Sample], speaker: Speaker) -> Finding:
        """Give each class of the lexicon a row, but for the verbs and targets that nothing used."""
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
            rows.append(
                (
                    key[1].replace("_", " "),
                    key[0],
                    "kept" if old else "new",
                    str(count),
                    str(len(videos[key])),
                    str(record.stated) if record else "",
                    f"{record.precision:.0%}" if record and record.precision is not None else "",
                    f"{min(right / record.present, 1):.0%}" if record and record.present else "",
                    _advice(record, count, len(videos[key]), old, speaker.min_precision),
                )
            )
        where = (
            "videos that were left out in turn"
            if self.independent
            else "frames that were left out in turn. It had seen their videos, so expect less of "
            "a new one"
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

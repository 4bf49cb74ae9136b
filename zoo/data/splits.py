"""Splits by video or patient. They depend on the names alone, never on a run's seed."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from zoo.data.chapters import kin
from zoo.data.paths import own_folders
from zoo.data.problems import Problem
from zoo.data.sample import Sample
from zoo.errors import ZooError, some, suggest, warn
from zoo.files import digest

Pair = tuple[list[Sample], list[Sample]]

ORDER = ("train", "val", "test")
_PATIENT = re.compile(r"(?:p|pt|pat|patient|subject|case)[ _-]?\d[^/]*(?=/)", re.IGNORECASE)
UNGROUPED = (
    "no video or patient is named, so splits are by sample. If samples are frames of the same "
    "videos, that inflates scores: add a group column."
)


def tells_splits(stated: Mapping[str, str], count: int) -> bool:
    """Whether these splits of `count` samples are meant. Tools told none call all `train`."""
    trains = len(stated) < count or "train" in stated.values()
    return trains and bool(set(stated.values()) - {"train"})


def whole_groups(
    samples: Collection[Sample], stated: Mapping[str, str]
) -> tuple[dict[str, str | None], list[str]]:
    """Put each group where most of its frames are. Return the splits, and the groups that moved."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        if sample.group is not None and sample.id in stated:
            votes[sample.group][stated[sample.id]] += 1
    most = {group: max(ORDER, key=counts.__getitem__) for group, counts in votes.items()}
    placed = {s.id: stated.get(s.id) if s.group is None else most.get(s.group) for s in samples}
    return placed, [group for group, counts in votes.items() if len(counts) > 1]


def leaks(splits: Mapping[str, Sequence[Sample]], rows: Mapping[str, int]) -> list[Problem]:
    """Find each group that lies in more than one split."""
    firsts: dict[str, dict[str, str]] = defaultdict(dict)
    for split, samples in splits.items():
        for sample in samples:
            if sample.group is not None:
                firsts[sample.group].setdefault(split, sample.id)
    problems = []
    for group, first in firsts.items():
        if len(first) > 1:
            places = (f"{s} ({f'row {rows[i]}' if i in rows else i})" for s, i in first.items())
            message = (
                f"the group {group!r} is in {' and in '.join(places)}, which inflates scores. "
                "Put it in one split. To keep such splits on purpose, remove the group column."
            )
            problems.append(
                Problem("leak", message, max(rows.get(i, 0) for i in first.values()) or None)
            )
    return problems


def near_leaks(splits: Mapping[str, Sequence[Sample]]) -> list[Problem]:
    """Find groups in different splits whose names tell of one operation."""
    places: dict[str, dict[str, str]] = defaultdict(dict)
    for split in ORDER:
        for group in dict.fromkeys(sample.group for sample in splits.get(split, ())):
            if group and (name := "/".join(own_folders(group.split("/")))):
                places[name][group] = split
    families = kin(places)
    related = {name for family in families for name in family}
    parted = []
    for family in families + [[name] for name in places if name not in related]:
        firsts = {s: group for name in reversed(family) for group, s in places[name].items()}
        if len(firsts) > 1:
            parted.append(" and ".join(f"{firsts[s]} ({s})" for s in ORDER if s in firsts))
    message = (
        f"{some(parted, 5)} may be chapters or copies of one recording. If so, that inflates "
        "scores: give them one name in a group column."
    )
    return [Problem("near_leak", message, fatal=False)] if parted else []


def group_of(sample: Sample) -> str:
    return sample.id if sample.group is None else sample.group


def shuffled_groups(samples: Sequence[Sample]) -> list[str]:
    return sorted({group_of(sample) for sample in samples}, key=digest)


def part(samples: Sequence[Sample], groups: Collection[str]) -> Pair:
    """Return the samples outside the groups, and those inside."""
    known = {group_of(sample) for sample in samples}
    for group in groups:
        if group not in known:
            raise ZooError(f"The training split has no group {group!r}. {suggest(group, known)}")
    chosen = set(groups)
    return (
        [sample for sample in samples if group_of(sample) not in chosen],
        [sample for sample in samples if group_of(sample) in chosen],
    )


def hold_out(samples: Sequence[Sample], share: float) -> Pair:
    """Hold out a share of the groups for validation: at least one, and never all."""
    train, val = _draw(samples, share)
    for problem in near_leaks({"train": train, "val": val}):
        warn(problem.message)
    return train, val


def _draw(samples: Sequence[Sample], share: float) -> Pair:
    groups = shuffled_groups(samples)
    if len(groups) < 2:
        raise ZooError(
            f"All training samples belong to one group ({some(groups)}), so none can be held out "
            "for validation. Add another video, give some rows the split `val`, or train with "
            "--set validation.share=0 (no validation) or --set validation.by=sample."
        )
    return part(samples, groups[: min(max(1, round(share * len(groups))), len(groups) - 1)])


def hold_out_at_random(samples: Sequence[Sample], share: float) -> Pair:
    warn(
        "Splitting by sample puts neighbouring frames on both sides, which inflates scores. "
        "Use it only to compare with papers."
    )
    order = sorted(samples, key=lambda sample: digest(sample.id))
    count = max(1, round(share * len(order)))
    return order[count:], order[:count]


def draw_splits(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    """Set a fifth of the groups aside for testing, if two remain to train and validate on."""
    if len(shuffled_groups(samples)) < 3:
        return {"train": list(samples)}
    train, test = _draw(samples, 0.2)
    return {"train": train, "test": test}


def draw_by_operation(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    """Draw splits, and keep together a recording's chapters or copies, and a patient's folders."""
    groups = {sample.group for sample in samples if sample.group}
    heads = {name: min(family) for family in kin(groups) for name in family}
    heads |= {name: found[0] for name in groups if (found := _PATIENT.match(name))}
    drawn = draw_splits([replace(s, group=heads.get(s.group or "", s.group)) for s in samples])
    own = {sample.id: sample for sample in samples}
    return {name: [own[sample.id] for sample in split] for name, split in drawn.items()}

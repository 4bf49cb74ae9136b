"""Placing imported frames in splits: as the table, the flags, the folders or the boxes say."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from zoo._util.progress import note
from zoo.data.sample import Sample
from zoo.data.split_names import own_folders, split_along
from zoo.data.splits import ORDER, UNGROUPED, draw_splits, leaks, near_leaks
from zoo.errors import ZooError, listed, some, suggest, warn
from zoo.importers.media import Media
from zoo.importers.options import Options
from zoo.importers.plan import Shot

ENOUGH_GROUPS = 3


def assign_splits(
    shots: Mapping[str, Shot], media: Media, exported: Mapping[str, str], options: Options
) -> None:
    """`exported` holds the splits that an annotation tool gave to frames."""
    origin, stated = _stated(shots, media, exported)
    _group(shots.values(), media, options, bool(stated))
    samples = [Sample(name, group=shot.group) for name, shot in shots.items()]
    chosen = _chosen(shots.values(), options)
    if not any(shot.split for shot in shots.values()):
        flagged = set(chosen.values())
        kept = _by_group(samples, stated, origin)
        for name, shot in shots.items():
            shot.split = chosen.get(shot.group) or (None if kept[name] in flagged else kept[name])
        placed = {shot.split for shot in shots.values()}
        if "test" not in placed and (not stated or "test" in stated.values()):
            rest = [sample for sample in samples if shots[sample.id].split in (None, "train")]
            for sample in draw_splits(rest).get("test", ()):
                shots[sample.id].split = "test"
    splits = defaultdict(list)
    for sample in samples:
        shot = shots[sample.id]
        shot.split = shot.split or "train"
        splits[shot.split].append(sample)
    if problems := leaks(splits, {}):
        raise ZooError(f"{listed(p.message for p in problems)}\nOr add --split-by-sample.")
    if "train" not in splits:
        raise ZooError("No frame is left for training. Hold out fewer groups.")
    if moved := [name for name, split in stated.items() if shots[name].split != split]:
        warn(f"{len(moved)} frames are not in the split that {origin} them: {some(moved, 5)}.")
    elif stated:
        note(f"Frames keep the splits that {origin} them.")
    for problem in near_leaks(splits):
        warn(problem.message)
    if "test" not in splits:
        warn("There is no test split. It takes three videos or patients, or --test.")


def _stated(
    shots: Mapping[str, Shot], media: Media, exported: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """Return who states splits, and those. Tools that were told none call everything `train`."""
    folders = {
        name: split
        for name, shot in shots.items()
        if (split := split_along(shot.source.relative_to(media.root).parts[:-1]))
    }
    for origin, splits in (("their folders give", folders), ("the boxes' export gives", exported)):
        trains = len(splits) < len(shots) or "train" in splits.values()
        if trains and set(splits.values()) - {"train"}:
            return origin, dict(splits)
    return "", {}


def _group(shots: Collection[Shot], media: Media, options: Options, stated: bool) -> None:
    """Settle the groups that no sheet names."""
    flagged = {name.casefold() for names in options.held_out.values() for name in names}
    guessed = [shot for shot in shots if shot.group_is_guessed]
    _join_chapters(guessed, media, flagged)
    if stated and not flagged and not any(own_folders((s.group or "").split("/")) for s in guessed):
        for shot in guessed:  # Folders such as train/images are no videos.
            shot.group = None
    grouped = not options.by_sample and any(shot.group for shot in shots)
    for shot in shots:
        shot.group = (shot.group or shot.source.parent.name) if grouped else None
    if not grouped:
        warn(UNGROUPED[0].upper() + UNGROUPED[1:])


def _join_chapters(shots: Collection[Shot], media: Media, flagged: Collection[str]) -> None:
    """Make an operation's chapters one group, unless that would leave too few for a test."""
    operations = {file: found for found in media.operations if found.clear for file in found.files}
    joining = [shot for shot in shots if shot.source in operations]
    before = {str(shot.group) for shot in joining} - {found.name for found in media.operations}
    after = {operations[shot.source].name for shot in joining}
    others = {shot.group for shot in shots if shot.source not in operations}
    asked = any(name.casefold() in flagged for name in after)
    if any(name.casefold() in flagged for name in before) or not before:
        return
    if asked or len(after | others) >= ENOUGH_GROUPS:
        warn(
            f"These are taken for chapters, and grouped by operation: {some(sorted(before))}. "
            "If they are not, give the sheet a group column."
        )
        for shot in joining:
            operation = operations[shot.source]
            shot.group, shot.offset = operation.name, media.starts(operation.files)[shot.source]
    else:
        warn(
            f"These may be the chapters of {some(sorted(after))}, and are kept as separate groups: "
            f"{some(sorted(before))}. If they are chapters, give them one name in a group column."
        )


def _chosen(shots: Collection[Shot], options: Options) -> dict[str | None, str]:
    """Return the split of each group that a flag names."""
    given = [shot for shot in shots if shot.split]
    groups = {shot.group.casefold(): shot.group for shot in shots if shot.group}
    chosen: dict[str | None, str] = {}
    for split, names in options.held_out.items():
        for name in names:
            if given:
                raise ZooError(f"{given[0].where} gives a split, so --{split} cannot. Use one.")
            if name.casefold() not in groups:
                raise ZooError(f"--{split}: no group {name!r}. {suggest(name, groups.values())}")
            if chosen.setdefault(groups[name.casefold()], split) != split:
                raise ZooError(f"{name} is given as both --val and --test. Choose one.")
    return chosen


def _by_group(
    samples: Collection[Sample], stated: Mapping[str, str], origin: str
) -> dict[str, str | None]:
    """Return each sample's stated split. A group goes where most of its frames are."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        if sample.group is not None and sample.id in stated:
            votes[sample.group][stated[sample.id]] += 1
    if parted := [group for group, counts in votes.items() if len(counts) > 1]:
        warn(
            f"Frames of {some(parted)} lie in more than one of the splits that {origin} them, "
            "which inflates scores. Each such group is put in one split. To keep the splits as "
            "they are, add --split-by-sample."
        )
    most = {group: max(ORDER, key=counts.__getitem__) for group, counts in votes.items()}
    return {s.id: stated.get(s.id) if s.group is None else most.get(s.group) for s in samples}

"""Placing imported frames in splits: as the table, the flags, the folders or the boxes say."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from zoo._util.progress import note
from zoo.data.paths import groups_by_name, own_folders, split_along
from zoo.data.sample import Sample
from zoo.data.splits import (
    UNGROUPED,
    draw_by_operation,
    leaks,
    near_leaks,
    tells_splits,
    whole_groups,
)
from zoo.errors import ZooError, listed, some, suggest, warn
from zoo.importers.media import Media
from zoo.importers.names import as_text
from zoo.importers.plan import Options, Shot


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
        kept, parted = whole_groups(samples, stated)
        if parted:
            warn(
                f"Frames of {some(parted)} lie in more than one of the splits that {origin} them, "
                "which inflates scores. Each such group is put in one split. To keep the splits as "
                "they are, add --split-by-sample."
            )
        for name, shot in shots.items():
            shot.split = chosen.get(shot.group) or (None if kept[name] in flagged else kept[name])
        placed = {shot.split for shot in shots.values()}
        if "test" not in placed and (not stated or "test" in stated.values()):
            rest = [sample for sample in samples if shots[sample.id].split in (None, "train")]
            for sample in draw_by_operation(rest).get("test", ()):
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
    """Return who states splits, and those."""
    folders = {
        name: split
        for name, shot in shots.items()
        if (split := split_along(shot.source.relative_to(media.root).parts[:-1]))
    }
    for origin, splits in (("their folders give", folders), ("the boxes' export gives", exported)):
        if tells_splits(splits, len(shots)):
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
    own = {g: "/".join(own_folders(g.split("/"))) for g in {s.group for s in guessed} if g}
    counts = Counter(own.values())
    for shot in guessed if stated and not flagged else ():
        # train/case1 and test/case1 are one video, but each split may count its own from 1.
        if (name := own.get(shot.group or "")) and counts[name] > 1 and not name.isdigit():
            shot.group = name
    if not any(shot.group for shot in shots):
        names = groups_by_name({str(shot.source): as_text(shot.source.name) for shot in shots})
        for shot in shots:
            shot.group = names.get(str(shot.source))
    grouped = not options.by_sample and any(shot.group for shot in shots)
    for shot in shots:
        shot.group = (shot.group or media.name(shot.source.parent)) if grouped else None
    if not grouped:
        warn(UNGROUPED[0].upper() + UNGROUPED[1:])


def _join_chapters(shots: Collection[Shot], media: Media, flagged: Collection[str]) -> None:
    """Make an operation's chapters one group, unless a flag names one of them."""
    operations = {file: found for found in media.operations if found.clear for file in found.files}
    joining = [shot for shot in shots if shot.source in operations]
    before = {str(shot.group) for shot in joining} - {found.name for found in media.operations}
    if before and not any(name.casefold() in flagged for name in before):
        warn(
            f"These are taken for chapters, and grouped by operation: {some(sorted(before))}. "
            "If they are not, give the sheet a group column."
        )
        for shot in joining:
            operation = operations[shot.source]
            shot.group, shot.offset = operation.name, media.starts(operation)[shot.source]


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

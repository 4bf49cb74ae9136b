"""What weights have seen, so that they are not scored or calibrated on it unawares."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from zoo.data import duplicates
from zoo.data.batches import ahead
from zoo.data.sample import Data, Sample
from zoo.data.splits import group_of
from zoo.errors import some
from zoo.files import digest
from zoo.model.config import Config, Role, Seen

MOST_TRAINED, MOST_OTHER = 2400, 600
"""The samples that one record marks. Together they take at most 100 kB."""
LONE_SHARE = 0.1
"""One picture in common may be a title card, unless it is this share of its group."""


def _by_group(samples: Iterable[Sample]) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[group_of(sample)].append(sample)
    return groups


def _spread(samples: Sequence[Sample], most: int) -> list[Sample]:
    """Choose evenly along each group. What short groups leave of `most` goes to the long ones."""
    groups = sorted(_by_group(samples).values(), key=lambda rows: (len(rows), digest(rows[0].id)))
    chosen: list[Sample] = []
    for place, rows in enumerate(groups):
        count = min(len(rows), (most - len(chosen)) // (len(groups) - place))
        chosen += [rows[index * len(rows) // count] for index in range(count)]
    return chosen


def _packed(found: Iterable[bytes | None]) -> str:
    # Sorted, so that nothing tells which marks are of one video, or their order in it.
    return base64.b64encode(b"".join(sorted(set(filter(None, found))))).decode()


def record(data: Data, samples: Sequence[Sample], role: Role) -> Seen:
    """Mark the samples by their content. Names are kept only if the data is public."""
    chosen = _spread(samples, MOST_TRAINED if role == "trained" else MOST_OTHER)
    groups = sorted({sample.group for sample in samples if sample.group is not None})
    return Seen(
        role=role,
        samples=len(samples),
        data=data.name if data.public else "",
        groups=tuple(groups) if data.public else (),
        pictures=_packed(ahead(duplicates.picture_mark, chosen)),
        exact=_packed(map(duplicates.exact_mark, chosen)),
    )


def _hits(
    seen: Seen, samples: Sequence[Sample], pictures: Sequence[bytes | None]
) -> list[bytes | int | None]:
    """Return the stored mark that each sample matches. Where both have pictures, those decide."""
    exact, size = base64.b64decode(seen.exact), duplicates.EXACT_BYTES
    known = {exact[start : start + size] for start in range(0, len(exact), size)}
    twins = iter(duplicates.twins(list(filter(None, pictures)), base64.b64decode(seen.pictures)))
    hits: list[bytes | int | None] = []
    for sample, picture in zip(samples, pictures, strict=True):
        if picture and seen.pictures:
            hits.append(next(twins))
        else:
            hits.append(mark if (mark := duplicates.exact_mark(sample)) in known else None)
    return hits


def seen_groups(
    config: Config, samples: Sequence[Sample], data: Data | None = None
) -> dict[str, Role]:
    """Return the groups of these samples that the weights have seen, and how.

    A sample without a group goes by its id. With the samples' `data`, a public set's groups are
    also matched by name. Weights that keep no record have seen nothing.
    """
    records = sorted(config.about.seen, key=lambda seen: get_args(Role).index(seen.role))
    wanted = any(seen.pictures for seen in records)
    pictures = list(ahead(duplicates.picture_mark, samples)) if wanted else [None] * len(samples)
    sizes = {group: len(rows) for group, rows in _by_group(samples).items()}
    public = data.name if data and data.public else None
    found: dict[str, Role] = {}
    for seen in records:
        hits = defaultdict(list)
        for sample, hit in zip(samples, _hits(seen, samples, pictures), strict=True):
            if hit is not None:
                hits[group_of(sample)].append(hit)
        matched = [g for g, h in hits.items() if len(set(h)) > 1 or len(h) >= LONE_SHARE * sizes[g]]
        for group in (*matched, *(seen.groups if seen.data == public else ())):
            found.setdefault(group, seen.role)
    return {group: found[group] for group in sizes if group in found}


def in_words(found: Mapping[str, str], *, names: bool = True) -> str:
    """Return, say, `trained on VID68, VID70 and validated on VID75`, or the groups' counts."""
    parts = []
    for role in get_args(Role):
        if groups := [group for group, how in found.items() if how == role]:
            count = f"{len(groups)} group{'s' * (len(groups) > 1)}"
            parts.append(f"{role} on {some(groups) if names else count}")
    return " and ".join(parts)

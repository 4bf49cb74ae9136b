"""Sets in which many frames have captions, but were never given boxes."""

from collections import defaultdict
from collections.abc import Iterable

from zoo.data.problems import Problem
from zoo.data.sample import Sample
from zoo.errors import some


def _has_boxes(sample: Sample) -> bool:
    """A graph of nothing but the whole frame has none."""
    return bool(sample.graph and any(box != (0, 0, 1, 1) for box in sample.graph.unit_boxes()))


def without_boxes(samples: Iterable[Sample]) -> list[Problem]:
    """Find the videos with no box in any frame, in a set that has scene graphs."""
    groups = defaultdict(list)
    for sample in samples:
        if sample.references:
            groups[sample.group].append(sample)
    everything = [sample for group in groups.values() for sample in group]
    if not any(sample.graph for sample in everything):
        return []
    named = [name for name in groups if name is not None]
    bare = sum(not _has_boxes(sample) for sample in everything)
    if empty := sorted(name for name in named if not any(map(_has_boxes, groups[name]))):
        found = f"{len(empty)} of {len(named)} videos have captions but no boxes: {some(empty)}"
    elif 2 * bare > len(everything):
        found = f"{bare} of {len(everything)} frames have captions but no boxes"
    else:
        return []
    if empty and not any(sample.graph for name in empty for sample in groups[name]):
        effect = "A detector learns no boxes from them, and only the image track can use them."
    else:
        effect = (
            "A model that reads or learns boxes takes them to show no instrument, whatever their "
            "captions say. Add their boxes, leave them out, or use a recipe that reads frames."
        )
    return [Problem("no_boxes", f"{found}. {effect}", fatal=False)]

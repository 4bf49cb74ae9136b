"""The tables of pixels.py, pooled over the videos that were left out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from zoo.facts.records import Finding

Results = Mapping[str, Any]
WAYS = ("Video", "Live stream", "Single frames")
EVERY = 6
NOT_RUN = "not run"
STATED = ["Facts", "True", "Instruments named", "With a verb", "With a target", "Calibration error"]


def _table(
    title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> Finding:
    cells = (tuple(f"{v:.3f}" if isinstance(v, float) else str(v) for v in row) for row in rows)
    return Finding(title=title, note=note, header=tuple(header), rows=tuple(cells))


def _tenths(tallies: Sequence[Results]) -> list[tuple[float, float, int]]:
    facts = np.array([fact for tally in tallies for fact in tally["facts"]])
    tenth = np.minimum(10 * facts[:, 0], 9).astype(int)
    parts = (facts[tenth == n] for n in np.unique(tenth))
    return [(float(part[:, 0].mean()), float(part[:, 1].mean()), len(part)) for part in parts]


def _stated(tallies: Sequence[Results]) -> list[object]:
    facts = np.array([fact for tally in tallies for fact in tally["facts"]])
    _, true, verbs, targets = facts.mean(0).tolist()
    named = sum(tally["named"] for tally in tallies) / sum(tally["present"] for tally in tallies)
    error = sum(abs(said - was) * count for said, was, count in _tenths(tallies)) / len(facts)
    return [len(facts), true, named, verbs, targets, error]


def _f1(counts: Iterable[Sequence[float]]) -> list[float]:
    levels = np.sum(list(counts), 0).reshape(3, 3)
    return list((2 * levels[:, 0] / (levels[:, 1] + levels[:, 2])).tolist())


def _sentences(results: Results) -> Finding:
    folds = results["folds"]
    systems = {
        f"sgt-cholecystectomy, {way.lower()}": {v: f[way]["counts"] for v, f in folds.items()}
        for way in WAYS
    }
    for name in next(iter(results["floors"].values()), ()):
        systems[f"Floor: {name.lower()}"] = {
            v: found[name] for v, found in results["floors"].items()
        }
    rows = (
        [
            name,
            *(_f1(found.values()) if len(found) == len(folds) else [NOT_RUN] * 3),
            *(
                "{0:.2f} / {2:.2f}".format(*_f1([found[v]])) if v in found else NOT_RUN
                for v in folds
            ),
        ]
        for name, found in systems.items()
    )
    note = "Each video's column has instrument F1 / triplet F1. Floors use the same folds."
    header = ["System", "Instrument F1", "Verb F1", "Triplet F1", *folds]
    return _table("Full sentences", note, header, rows)


def _summed(found: Results) -> Iterable[list[object]]:
    for name in next(iter(found.values())):
        first, second, count = np.sum([fold[name] for fold in found.values()], 0).tolist()
        if count:
            yield [name, count, f"{first / count:.1%}", f"{second / count:.1%}"]


def _facts(folds: Results) -> Iterator[Finding]:
    pooled = {way: [fold[way] for fold in folds.values()] for way in WAYS}
    refused, frames = (sum(fold[key] for fold in folds.values()) for key in ("refused", "frames"))
    note = (
        f"Each of {len(folds)} videos was left out in turn, with thresholds and calibration from "
        f"the others. Of the {frames} frames, {refused} ({refused / frames:.1%}) were refused as "
        "unfamiliar or blank."
    )
    rows = [[way, *_stated(tallies)] for way, tallies in pooled.items()]
    rows += [
        [f"{v} alone, from {f['threshold']:g}", *_stated([f[WAYS[0]]])] for v, f in folds.items()
    ]
    yield _table("Stated facts, on operations that were left out", note, ["Input", *STATED], rows)
    curve = (
        [least, *_stated([fold["curve"][least] for fold in folds.values()])]
        for least in next(iter(folds.values()))["curve"]
    )
    yield _table("Truth against how much is said", "", ["Stated from", *STATED], curve)
    yield _table("Reliability", "", ["Mean probability", "True", "Facts"], _tenths(pooled[WAYS[0]]))


def findings(results: Results) -> Iterator[Finding]:
    if folds := results.get("folds"):
        yield from _facts(folds)
        yield _sentences(results)
    if found := results.get("strangers"):
        header = ["Pictures", "Trials", "Described", "Taken for familiar"]
        note = "Each fold's model was shown each picture."
        yield _table("Pictures that are not surgery", note, header, _summed(found))
    if found := results.get("cameras"):
        header = ["Alteration", "Frames", "Facts change", "Instruments change"]
        note = f"Every {EVERY}th left-out frame, captioned on its own before and after."
        yield _table("Other cameras", note, header, _summed(found))


def page(tables: Iterable[Finding]) -> str:
    parts = [
        "# Pixel models on CholecT50",
        "Written by `benchmarks/pixels.py`, from one seed. The captions are templated from the "
        "labels of CholecT50 (Nwoye et al. 2022).",
    ]
    for table in tables:
        lines = [table.header, ["---"] * len(table.header), *table.rows]
        parts += [f"## {table.title}", table.note]
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join(filter(None, parts)) + "\n"

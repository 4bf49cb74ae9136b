"""The tables of pixels.py, pooled over the videos that were left out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

import zoo
from pixels_readings import EVERY, LEXICON, WAYS, Folds, Said
from zoo.data.scene import Fact
from zoo.facts.beliefs import UNNAMED
from zoo.facts.records import Finding

STATED = ["Facts", "True", "Instruments named", "With a verb", "With a target", "Calibration error"]
BILIARY = {"gallbladder", "cystic_duct", "cystic_artery"}
AIMS, DOUBTS = (0.75, 0.8, 0.85, 0.9, 0.95), (0.1, 0.4, 0.5)


def _table(
    title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> Finding:
    cells = (tuple(f"{v:.3f}" if isinstance(v, float) else str(v) for v in row) for row in rows)
    return Finding(title=title, note=note, header=tuple(header), rows=tuple(cells))


def _share(part: float, whole: float) -> float | str:
    return part / whole if whole else ""


def _tenths(said: Sequence[Said]) -> list[tuple[float, float, int]]:
    facts = np.array([(f.probability, f.claim in one.truth) for one in said for f in one.named])
    tenth = np.minimum(10 * facts[:, 0], 9).astype(int)
    parts = (facts[tenth == n] for n in np.unique(tenth))
    return [(float(part[:, 0].mean()), float(part[:, 1].mean()), len(part)) for part in parts]


def _stated(said: Sequence[Said]) -> list[object]:
    facts = [
        (f.claim in one.truth, bool(f.verb), bool(f.target)) for one in said for f in one.named
    ]
    true, verbs, targets = np.mean(facts, 0).tolist()
    named = sum(len({f.claim.cut(1) for f in one.named} & one.truth) for one in said)
    present = sum(fact.depth == 1 for one in said for fact in one.truth)
    error = sum(abs(chance - was) * count for chance, was, count in _tenths(said)) / len(facts)
    return [len(facts), true, named / present, verbs, targets, error]


def _facts(folds: Folds) -> Iterator[Finding]:
    videos = folds.captioned
    refused = [reading.refused for video in videos for reading in folds.readings[video][WAYS[0]]]
    note = (
        f"Each of {len(videos)} videos was left out in turn. Its curves and thresholds come from "
        "the other videos, each as judged by the model that was trained without it. Of the "
        f"{len(refused)} frames, {sum(refused)} were refused as unfamiliar or blank. "
        '"An instrument" is not counted here.'
    )
    rows = [[way, *_stated(folds.said(videos, way))] for way in WAYS]
    rows += [[f"{video} alone", *_stated(folds.said([video]))] for video in videos]
    yield _table("Stated facts, on operations that were left out", note, ["Input", *STATED], rows)
    curve = ([f"{aim:g}", *_stated(folds.said(videos, aim=aim))] for aim in AIMS)
    yield _table("Truth against how much is said", "", ["Precision asked for", *STATED], curve)
    yield _table(
        "Reliability", "", ["Mean probability", "True", "Facts"], _tenths(folds.said(videos))
    )


def _instrument(said: Sequence[Said], fact: Fact) -> list[object]:
    def there(one: Said) -> bool:
        return bool(one.truth or one.sample.instruments) if fact == UNNAMED else fact in one.truth

    hits = [there(one) for one in said if any(f.claim.cut(1) == fact for f in one.facts)]
    recall = "" if fact == UNNAMED else _share(sum(hits), sum(map(there, said)))
    return [len(hits), _share(sum(hits), len(hits)), recall]


def _instruments(folds: Folds) -> Finding:
    each = {video: folds.said([video]) for video in folds.frames}
    every = [one for said in each.values() for one in said]
    facts = {name: Fact(name) for name in LEXICON.instruments} | {"an instrument": UNNAMED}

    def cell(said: Sequence[Said], fact: Fact) -> str:
        count, true, _ = _instrument(said, fact)
        return (
            f"{round(count * true)}/{count}"
            if isinstance(count, int) and isinstance(true, float)
            else "0/0"
        )

    rows = (
        [name, *_instrument(every, fact), *(cell(said, fact) for said in each.values())]
        for name, fact in facts.items()
    )
    note = (
        "A video's column has the frames that show it, of those in which it is stated. video03 is "
        "Cholec80's: a whole operation with empty views, in small frames."
    )
    header = ["Instrument", "Stated", "True", "Named, of those present", *each]
    return _table("Each instrument, on operations that were left out", note, header, rows)


def _speeds(small: Folds, large: Folds) -> Finding:
    def row(name: str, folds: Folds, cost: float) -> list[object]:
        _, true, named, verbs, *_ = _stated(folds.said(folds.captioned))
        every = folds.said(list(folds.frames))
        each = (_instrument(every, Fact(name))[1] for name in LEXICON.instruments)
        worst = min(share for share in each if isinstance(share, float))
        return [name, round(cost), true, named, verbs, worst]

    rows = [row("The small network", small, small.milliseconds)]
    for doubt in DOUBTS:
        helped, share = small.helped_by(large, doubt)
        cost = small.milliseconds + share * large.milliseconds
        rows.append(row(f"With the large one on {share:.0%} of frames", helped, cost))
    rows.append(row("The large network", large, large.milliseconds))
    note = (
        "The large network is the teacher, DINOv2-S, with heads that went on to learn from the "
        "same folds. The middle rows average it in where the small one is unsure of an instrument. "
        "They are worked out from the two networks' stored beliefs, and no model runs so."
    )
    header = ["Network", "CPU ms a frame", "True", "Instruments named", "With a verb"]
    return _table("Truth against speed", note, [*header, "The least true instrument"], rows)


def _sentences(folds: Folds) -> Finding:
    def counts(video: str, texts: Sequence[str]) -> list[float]:
        """Right, said and wanted: for instruments, for their verbs, and for triplets."""
        wanted = {sample.id: sample.references for sample in folds.frames[video]}
        said = dict(zip(wanted, texts, strict=True))
        rows = zoo.score(said, wanted, metrics="facts", lexicon=LEXICON.name).statistics["facts"]
        return list(rows.sum(0).tolist())[:9]

    def f1(found: Iterable[Sequence[float]]) -> list[float]:
        levels = np.sum(list(found), 0).reshape(3, 3)
        return list((2 * levels[:, 0] / (levels[:, 1] + levels[:, 2])).tolist())

    systems = defaultdict(list)
    for video in folds.captioned:
        for way in WAYS:
            guesses = [reading.guess for reading in folds.readings[video][way]]
            systems[f"sgt-cholecystectomy, {way.lower()}"].append(counts(video, guesses))
        for name, texts in folds.floors[video].items():
            systems[f"Floor: {name.lower()}"].append(counts(video, texts))
    rows = (
        [name, *f1(found), *("{0:.2f} / {2:.2f}".format(*f1([one])) for one in found)]
        for name, found in systems.items()
    )
    note = "Each video's column has instrument F1 / triplet F1. Floors use the same folds."
    header = ["System", "Instrument F1", "Verb F1", "Triplet F1", *folds.captioned]
    return _table("Full sentences", note, header, rows)


def _cameras(folds: Folds) -> Finding:
    totals = defaultdict[str, Counter[str]](Counter)
    for video in folds.captioned:
        clean = [{f.claim for f in facts} for facts in folds.stated(video, WAYS[2])[::EVERY]]
        for name in (name for name in folds.readings[video] if name.startswith("cameras/")):
            for before, facts in zip(clean, folds.stated(video, name), strict=True):
                after = {fact.claim for fact in facts}
                others = {f.subject for f in before} != {f.subject for f in after}
                totals[name.partition("/")[2]].update(all=1, facts=before != after, names=others)
    rows = (
        [name, n["all"], f"{n['facts'] / n['all']:.1%}", f"{n['names'] / n['all']:.1%}"]
        for name, n in totals.items()
    )
    note = f"Every {EVERY}th left-out frame, captioned on its own before and after."
    header = ["Alteration", "Frames", "Facts change", "Instruments change"]
    return _table("Other cameras", note, header, rows)


def _unlabelled(folds: Folds, kind: str, title: str) -> Finding:
    totals = defaultdict[str, Counter[str]](Counter)
    for video, own in folds.readings.items():
        for name in (name for name in own if name.startswith(f"{kind}/")):
            for reading, facts in zip(own[name], folds.stated(video, name), strict=True):
                named = any(fact.claim != UNNAMED for fact in facts)
                totals[name.partition("/")[2]].update(
                    all=1,
                    refused=reading.refused,
                    named=named,
                    unnamed=bool(facts) and not named,
                    biliary=any(fact.target in BILIARY for fact in facts),
                )
    columns = {"refused": "Refused", "named": "Names an instrument", "unnamed": '"An instrument"'}
    columns["biliary"] = "States a gallbladder, duct or artery"
    rows = (
        [name, n["all"], *(f"{n[key] / n['all']:.1%}" for key in columns)]
        for name, n in (*totals.items(), ("All", sum(totals.values(), Counter[str]())))
        if n["all"]
    )
    note = "Each fold's model was shown each picture."
    return _table(title, note, ["Pictures", "Trials", *columns.values()], rows)


def findings(folds: Folds, large: Folds | None, anatomy: Mapping[str, float]) -> Iterator[Finding]:
    yield from _facts(folds)
    yield _instruments(folds)
    yield from [_speeds(folds, large)] if large else []
    yield _sentences(folds)
    yield _cameras(folds)
    yield _unlabelled(folds, "hospital", "Another hospital's recordings that were left out")
    yield _unlabelled(folds, "others", "Other operations")
    yield _unlabelled(folds, "strangers", "Pictures that are not surgery")
    note = "On the ten validation videos of Endoscapes, which no model trained on."
    yield _table("Anatomy", note, ["Region", "IoU"], anatomy.items())


def page(tables: Iterable[Finding]) -> str:
    parts = [
        "# The pixel model on CholecT50",
        "Written by `benchmarks/pixels.py`, from one seed. The captions are templated from the "
        "labels of CholecT50 (Nwoye et al. 2022). See "
        "[the method](../../docs/results.md#facts-from-pixels).",
    ]
    for table in tables:
        lines = [table.header, ["---"] * len(table.header), *table.rows]
        parts += [f"## {table.title}", table.note]
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join(filter(None, parts)) + "\n"

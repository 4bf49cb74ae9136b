"""What `zoo benchmark` does not measure of phases: a note's statements, and when there is no note.

    python benchmarks/phases.py CHOLEC80 CHOLECT50 OTHER_OPERATIONS --out benchmarks/phases

Each operation of CHOLEC80 is judged by a phase model that was trained without it. The rest are
judged by one that was trained on all. OTHER_OPERATIONS holds a folder of frames for each. With
`--card FOLDER`, the figures also go on the card of that model's folder.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.datasets import load_sample_images

import zoo
from zoo.data.sample import Sample
from zoo.evaluation.phases import by_recording, observe
from zoo.facts.records import Finding
from zoo.importers.datasets import load_data
from zoo.model.phases import TrainedPhases
from zoo.phases import Course, Observations, Procedure, metrics
from zoo.phases.observations import runs
from zoo.phases.recipe import load_phase_recipe
from zoo.store import saving
from zoo.training.phases import TrainingSet

RECIPE, CLIPPING = "phases-linear", "clipping_and_cutting"
TRAINED_ON = "Five operations from one hospital, in small frames."
"""The shipped model's caveat, which every note repeats."""
LENGTH = "A length, within 60 s"
Trials = Iterator[tuple[str, Observations]]
Judged = Sequence[tuple[TrainedPhases, Observations]]
Tools = Mapping[float, Sequence[str]]
Rows = list[dict[str, Any]]


def laid_out(recording: Observations, rows: Any, every: float = 4.0) -> Observations:
    return replace(recording[np.asarray(rows)], times=every * np.arange(len(rows)))


def labels(recording: Observations) -> Any:
    return recording.phases


def variants(whole: Observations) -> Trials:
    """Yield what must get a note, then excerpts, then what must get none."""
    rows, draw = np.arange(len(whole.times)), np.random.default_rng(0)
    yield "Whole, every 4 s", whole
    yield from (("Whole, every 8 s", whole[first::2]) for first in (0, 1))
    yield "Whole, every 1 s (each frame held for 4)", laid_out(whole, rows.repeat(4), 1)
    yield "Whole, three times as slow", laid_out(whole, rows.repeat(3))
    yield "Whole, twice as fast", laid_out(whole, rows[::2])
    yield from (("The first third", whole[: len(rows) // 3 : step]) for step in (1, 2))
    yield from (("One minute", whole[at : at + 15]) for at in range(0, len(rows) - 14, 15))
    cuts = [len(rows) * tenth // 10 for tenth in range(1, 10)]
    yield from (("The end cut off, at each tenth", whole[:cut]) for cut in cuts)
    late = range(len(rows) - 180, len(rows), 4)
    yield from (("The end cut off, within the last 12 minutes", whole[:cut]) for cut in late)
    yield from (("The start cut off, at each tenth", whole[cut:]) for cut in cuts)
    yield "Backwards", laid_out(whole, rows[::-1])
    pieces = {f"pieces of {s} s": np.split(rows, rows[s // 4 :: s // 4]) for s in (4, 32, 120, 300)}
    pieces["whole phases"] = [rows[first:last] for _, first, last in runs(labels(whole))]
    for name, parts in pieces.items():
        for _ in range(4):
            order = np.concatenate([parts[place] for place in draw.permutation(len(parts))])
            yield f"Shuffled in {name}", laid_out(whole, order)


def lengthened(name: str, recording: Observations) -> Trials:
    rows = np.arange(len(recording.times))
    yield name, recording
    for count in (150, 600):
        slowed = np.arange(count) * len(rows) // count
        for order in (np.resize(rows, count), slowed, slowed[::-1]):
            yield f"{name}, looped or slowed to 10 and 40 minutes", laid_out(recording, order)


def gate(trials: Sequence[tuple[str, TrainedPhases, Observations]]) -> Rows:
    found = defaultdict(list)
    for name, model, recording in trials:
        course, names = model.course(recording), model.config.procedure.names
        invented = any(names.index(p.name) not in labels(recording) for p in course.phases)
        found[name].append((course.refusal is None, invented))
    return [
        {"Recording": name, "Trials": len(own), "Notes": sum(noted for noted, _ in own)}
        | {"Notes with a step that it lacks": sum(invented for _, invented in own)}
        for name, own in found.items()
    ]


def by_the_clock(model: TrainedPhases, recording: Observations) -> Any:
    return metrics.by_the_clock(model.config.procedure, recording)


def stated(model: TrainedPhases, recording: Observations) -> Any:
    """Give a frame its phase only where a report would state it. Any other frame is wrong."""
    found, times = np.full(len(recording.times), -1), recording.times
    for phase in model.course(recording).phases:
        place = model.config.procedure.names.index(phase.name)
        found[(times >= phase.start) & (times < phase.end)] = place
    return found


def scores(
    name: str,
    judged: Judged,
    guess: Callable[[TrainedPhases, Observations], Any] = TrainedPhases.guess,
) -> dict[str, Any]:
    names = judged[0][0].config.procedure.names
    each = [metrics.score(recording, guess(model, recording)) for model, recording in judged]
    summary = metrics.summarise(each, names)
    return {
        "Frames": name,
        **{label: round(summary[key], 3) for key, label in metrics.COLUMNS.items()},
        "Accuracy by video": [round(one.accuracy, 2) for one in each],
        "Jaccard by phase": [round(summary[f"jaccard_{phase}"], 2) for phase in names],
        "Start of clipping, error in s": [one.start_errors[names.index(CLIPPING)] for one in each],
    }


def statements(
    course: Course, procedure: Procedure, truth: Observations, tools: Tools
) -> Iterator[tuple[str, bool]]:
    """Yield the kind of each statement that the labels can check, and whether it is true."""
    times = {name: truth.times[labels(truth) == n] for n, name in enumerate(procedure.names)}
    for step in course.phases:
        true, within = times[step.name], (truth.times >= step.start) & (truth.times < step.end)
        yield (
            "A step: most of its span is that phase",
            np.isin(truth.times[within], true).mean() > 0.5,
        )
        length = true[-1] + truth.every - true[0] if len(true) else np.inf
        yield LENGTH, abs(step.end - step.start - length) <= 60
        low, high = step.earliest or step.start, step.latest or step.start
        start = true[0] if len(true) else np.inf
        if max(step.start - low, high - step.start) > metrics.NEAR:
            yield "A start that is given as a range, inside it", low <= start <= high
        elif step.start > course.phases[0].start or step.start > truth.times[0] + truth.every:
            yield "A start that is given as a time, within 30 s", abs(step.start - start) <= 30
        for seen in step.instruments if tools else ():
            used = any(seen.instrument in tools.get(moment, ()) for moment in true)
            yield "An instrument, used in that phase", used
            yield "An instrument, in its key frame", seen.instrument in tools.get(seen.key_time, ())
    for event in course.events:
        kind = procedure.events[event.name]
        yield "An event: its key frame lies in its phase", event.key_time in times[kind.phase]
        if tools:
            yield (
                "An event: its tool is in its key frame",
                kind.cue in tools.get(event.key_time, ()),
            )


def tally(columns: Mapping[str, Sequence[tuple[str, bool]]]) -> Rows:
    def share(own: Sequence[tuple[str, bool]], kinds: Sequence[str]) -> str:
        found = [bool(true) for kind, true in own if kind in kinds]
        return f"{sum(found)}/{len(found)} = {fmean(found):.3f}" if found else ""

    kinds = sorted({kind for own in columns.values() for kind, _ in own})
    rows = {kind: [kind] for kind in kinds}
    rows |= {"All but lengths": [kind for kind in kinds if kind != LENGTH], "All": kinds}
    return [
        {"Statement": name} | {column: share(own, chosen) for column, own in columns.items()}
        for name, chosen in rows.items()
    ]


def cost(model: TrainedPhases, whole: Observations) -> Rows:
    rows = []
    for repeats in (1, 10):
        long, began = (
            laid_out(whole, np.arange(len(whole.times)).repeat(repeats)),
            time.process_time(),
        )
        model.course(long)
        spent = 1000 * (time.process_time() - began) / len(long.times)
        rows.append({"Frames": len(long.times), "CPU, ms a frame": round(spent, 3)})
    return rows


def measure(cholec80: Path, cholect50: Path, others: Path) -> dict[str, Rows]:
    recipe = load_phase_recipe(RECIPE)
    base = zoo.load(recipe.base)
    data, sparse_data = (load_data(path, labels="phases") for path in (cholec80, cholect50))
    samples, sparse_samples = (
        [s for v in d.splits.values() for s in v] for d in (data, sparse_data)
    )
    labelled = TrainingSet.of(recipe, base, data, samples)
    judged = [(labelled.fit(recipe, [name]), own) for name, own in labelled.recordings.items()]
    everything = labelled.fit(recipe)
    sparse = observe(base, by_recording(sparse_samples), labelled.names)

    files = {folder.name: sorted(folder.glob("*.jpg")) for folder in sorted(others.glob("*/"))}
    files["photographs"] = list(map(Path, load_sample_images().filenames))
    strangers = by_recording(
        Sample(str(file), image=file, group=name, time=4.0 * place)
        for name, own in files.items()
        for place, file in enumerate(own)
    )
    trials = [(name, model, trial) for model, whole in judged for name, trial in variants(whole)]
    trials += [(f"CholecT50, {name}", everything, own) for name, own in sparse.items()]
    for name, own in observe(base, strangers, labelled.names).items():
        kind = "Photographs" if name == "photographs" else "Other operations"
        trials += [(label, everything, trial) for label, trial in lengthened(kind, own)]

    thinnings = {"Every 4 s": slice(None), "Every 8 s": slice(0, None, 2)}
    thinnings["Every 8 s, the other frames"] = slice(1, None, 2)
    tools = [
        {float(s.time or 0): s.instruments for s in own if s.instruments is not None}
        for own in by_recording(samples).values()
    ]
    said = {
        name: [
            statement
            for (model, whole), shown in zip(judged, tools, strict=True)
            for statement in statements(
                model.course(whole[rows]), model.config.procedure, whole, shown
            )
        ]
        for name, rows in thinnings.items()
    }
    said["CholecT50"] = [
        statement
        for own in sparse.values()
        for statement in statements(everything.course(own), everything.config.procedure, own, {})
    ]
    elsewhere = [(everything, own) for own in sparse.values()]
    return {
        "Phases, on operations that were left out": [
            *(scores(name, [(m, r[rows]) for m, r in judged]) for name, rows in thinnings.items()),
            scores("Every 4 s, only what a report states", judged, stated),
            scores("Every 4 s, by the clock only", judged, by_the_clock),
            scores("CholecT50", elsewhere),
            scores("CholecT50, by the clock only", elsewhere, by_the_clock),
        ],
        "Statements that the labels can check, and that are true": tally(said),
        "Which recordings get a note": gate(trials),
        "Time to find the course, once the frames are captioned": cost(*judged[1]),
    }


def cell(value: Any) -> str:
    return ", ".join(f"{part:g}" for part in value) if isinstance(value, list) else str(value)


def put_on_card(folder: Path, tables: Mapping[str, Rows]) -> None:
    model, notes = zoo.load(folder), (" ".join(CAVEATS.replace("\n- ", " ").split()), "", "")
    findings = (
        Finding(
            title=title,
            note=note,
            header=tuple(rows[0]),
            rows=tuple(tuple(map(cell, row.values())) for row in rows),
        )
        for note, (title, rows) in zip(notes, tables.items(), strict=False)
    )
    assert model.phases is not None
    model.phases = model.phases.described(findings=tuple(findings), caveats=(TRAINED_ON,))
    saving.update_phases(model)


def markdown(tables: Mapping[str, Rows]) -> str:
    lines = ["# Phases, events and notes", "", "Written by `benchmarks/phases.py`. " + CAVEATS]
    for title, rows in tables.items():
        cells = [rows[0], ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
        lines += ["", f"## {title}", "", *(f"| {' | '.join(row)} |" for row in cells)]
    return "\n".join(lines) + "\n"


CAVEATS = """Each operation of Cholec80 is judged by a phase model that was
trained without it. Its frames here are small, and 4 s apart.

- The regression's variant was chosen among eight by inner folds over all five operations. Two of
  the eight were added after the first six had been scored. In the prototype, choosing within each
  fold instead gave an accuracy of 0.956 and a Jaccard of 0.853 among all eight, and 0.937 and 0.776
  among the first six. This script does not repeat that.
- Two settings of the decoder were added after sampling every 8 s had fallen short (Jaccard 0.76
  and 0.77): look-alike phases share half of their probability, and a path gains by beginning and
  ending as usual. The inner folds of all five operations preferred each to doing without it.
- The rules that state a step, find an event and refuse a note were revised while looking at these
  five operations and at CholecT50. So the second and third tables are not held out.
- The network of pictures was distilled on frames of four of the five operations, and their phases
  told it where a rare instrument or a duct can hardly be. Only video 3, the third, is new to it.
- CholecT50's frames are sparse, and the model of pictures was trained on them. The phase model was
  not.
- Only one operation has labels of instruments."""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("cholec80", "cholect50", "others"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--card", type=Path)
    given = parser.parse_args()
    measured = measure(given.cholec80, given.cholect50, given.others)
    given.out.mkdir(parents=True, exist_ok=True)
    document = {"format_version": 1, "zoo_version": zoo.__version__, "tables": measured}
    (given.out / "figures.json").write_text(json.dumps(document, indent=1) + "\n")
    (given.out / "results.md").write_text(markdown(measured))
    if given.card:
        put_on_card(given.card, measured)

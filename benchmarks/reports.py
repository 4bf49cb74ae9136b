"""What abstaining and smoothing do to a report's facts, and how fast a long video goes.

python benchmarks/reports.py quality MODEL --data PATH --split test
python benchmarks/reports.py speed MODEL --frames FOLDER --minutes 60
python benchmarks/reports.py engines MODEL --data PATH
"""

import itertools
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

import zoo
from zoo.cli import shared
from zoo.data import images
from zoo.data.inputs import list_inputs
from zoo.data.sample import Sample

COLUMNS = ("instrument_precision", "instrument_f1", "triplet_precision", "triplet_f1")
app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)


def _row(said: Sequence[tuple[Sample, str]], step: float, lexicon: str) -> list[str]:
    from zoo.evaluation.calibrate import truth_of
    from zoo.facts.lexicon import load_lexicon
    from zoo.report.smoothing import adjacent

    changes = sum(
        a.group == b.group and adjacent(a.time or 0, b.time or 0, step) and x != y
        for (a, x), (b, y) in itertools.pairwise(said)
    )
    kept = {sample.id: text for sample, text in said if text}
    if not kept:
        return ["0", *["-"] * (len(COLUMNS) + 2), str(changes)]
    references = {sample.id: sample.references for sample, text in said if text}
    scores = zoo.score(kept, references, metrics="facts", lexicon=lexicon)
    words = load_lexicon(lexicon)
    facts = [(fact, truth_of(sample, words)) for sample, text in said for fact in words.read(text)]
    shares = [fmean(f in truth for f, truth in facts), fmean(bool(f.verb) for f, _ in facts)]
    figures = [*shares, *(scores[key] for key in COLUMNS)]
    return [str(len(kept)), *(f"{figure:.3f}" for figure in figures), str(changes)]


@app.command()
def quality(
    model: shared.Model,
    data: shared.DataPath,
    split: str = "test",
    windows: Annotated[str, typer.Option(help="Seconds, with commas.")] = "3,5,7,9,15",
    step: Annotated[float, typer.Option(help="Seconds between frames with no gap.")] = 1.0,
) -> None:
    """Score what a report says of each frame: raw, after abstaining, and after smoothing."""
    from reports_stating import by_video, followed, stated
    from zoo.evaluation.calibrate import threshold_for
    from zoo.importers.datasets import load_data

    loaded = zoo.load(model)
    source, speaker = load_data(data, loaded.feature.track), loaded.speaker()
    samples, lexicon = source.split(split), source.lexicon or loaded.config.about.lexicon
    if not lexicon or any(sample.time is None for sample in samples):
        raise typer.BadParameter("it needs a lexicon, and each sample's time", param_hint="--data")
    videos = [followed(loaded, map(loaded.read, video)) for video in by_video(samples)]
    widths = [float(window) for window in windows.split(",")]
    settings = [("raw", 0.0, 0.0), *((f"smoothed {w:g} s", 0.0, w) for w in widths)]
    if not speaker:
        stored = loaded.config.min_confidence
        fifth = threshold_for([r.caption.confidence for video in videos for _, r in video])
        settings += [
            (f"least confident fifth dropped ({fifth:.4f})", fifth, 0.0),
            (f"stored threshold ({stored:.4f})", stored, 0.0),
            *((f"smoothed {w:g} s, stored threshold", stored, w) for w in widths if stored),
        ]
    ordered, rows = [sample for video in videos for sample, _ in video], []
    for name, threshold, window in settings:
        texts = [t for video in videos for t in stated(video, threshold, window, step, speaker)]
        rows.append([name, *_row(list(zip(ordered, texts, strict=True)), step, lexicon)])
    shared.print_table(("", "described", "facts true", "with a verb", *COLUMNS, "changes"), rows)
    print(
        f"\n{len(samples)} frames of {source.name}/{split}. Scores are over the frames described. "
        "Changes, to and from an abstention too, are counted between frames with no gap.",
        *source.caveats,
    )


@app.command()
def speed(
    model: shared.Model,
    frames: Annotated[Path, typer.Option(help="A folder of pictures to make the video from.")],
    minutes: Annotated[float, typer.Option(min=0.1, help="The long video's length.")] = 60,
    height: Annotated[int, typer.Option(min=144, help="The video's, in pixels.")] = 1080,
) -> None:
    """Time a report and a live stream beside their parts, and `zoo report` on a long video."""
    import reports_speed

    reports_speed.run(model, list_inputs([frames], images.SUFFIXES), minutes, height)


@app.command()
def engines(model: shared.Model, data: shared.DataPath) -> None:
    """Run the vision network of a `predicted-scene` model in each way, and compare the facts."""
    import reports_engines
    from zoo.importers.datasets import load_data

    samples = itertools.chain(*load_data(data).splits.values())
    reports_engines.run(model, [s for s in samples if s.references and s.time is not None])


if __name__ == "__main__":
    app()

"""`zoo data get`, `zoo data import` and `zoo data check`."""

import shlex
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zoo._util.progress import note
from zoo.cli import shared
from zoo.errors import ZooError, counted, some

if TYPE_CHECKING:
    from zoo.evaluation.data_check import Report

commands = typer.Typer()


@commands.command()
def get(
    name: Annotated[str, typer.Argument(help="A name from `zoo list datasets`.")],
    copy: Annotated[
        Path | None, typer.Option("--from", help="Take the files from this folder instead.")
    ] = None,
) -> None:
    """Download a data set, check it and store it. Its name then serves as --data."""
    from zoo.importers import download

    print(download.get(name, copy))


def _columns(pairs: list[str]) -> dict[str, str]:
    columns = {}
    for pair in pairs:
        name, _, header = pair.partition("=")
        if not header.strip():
            raise ZooError(f'--column {pair}: write COLUMN=HEADER, such as caption="Op note".')
        columns[name.strip().lower()] = header
    return columns


@commands.command("import")
def import_(
    media: Annotated[list[Path], typer.Argument(help="Videos, frames, or folders of them.")],
    out: Annotated[Path, typer.Option(help="A new folder for the manifest and the frames.")],
    captions: Annotated[
        list[Path] | None,
        typer.Option(help="A table of captions or phases, or subtitles. Default: the videos' own."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=HEADER",
            help="Your header for caption, phase, file, video, start, end, duration, "
            "start_frame, end_frame, group or split.",
        ),
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet to read.")] = None,
    every: Annotated[float, typer.Option(help="Seconds between the frames that are taken.")] = 1.0,
    fps: Annotated[
        float | None, typer.Option(help="The rate of numbered frames, in folders or in the table.")
    ] = None,
    crop: Annotated[bool, typer.Option("--crop", help="Cut black borders off.")] = False,
    boxes: Annotated[
        Path | None, typer.Option(help="An annotation tool's export: a file, a folder or a zip.")
    ] = None,
    labels: Annotated[Path | None, typer.Option(help="The names of YOLO's classes.")] = None,
    tissue: Annotated[
        list[str] | None, typer.Option(help="A label that is tissue, not an instrument.")
    ] = None,
    val: Annotated[
        list[str] | None, typer.Option(help="A video or patient to validate on.")
    ] = None,
    test: Annotated[list[str] | None, typer.Option(help="A video or patient to test on.")] = None,
    split_by_sample: Annotated[
        bool, typer.Option("--split-by-sample", help="Ignore videos and patients. Inflates scores.")
    ] = False,
    boxes_on: Annotated[
        str | None,
        typer.Option(
            metavar="shown|stored",
            help="Were boxes drawn on pictures with their EXIF rotation, or without it?",
        ),
    ] = None,
    stream: shared.Stream = None,
    speech: Annotated[
        bool, typer.Option("--speech", help="Transcribe the narration on this machine, for review.")
    ] = False,
    reviewed: Annotated[
        bool, typer.Option("--reviewed", help="You have read the transcripts: import them.")
    ] = False,
    lexicon: Annotated[
        str | None, typer.Option(help="Its terms tell Whisper what to expect.")
    ] = None,
    whisper: Annotated[
        str | None, typer.Option(help="A folder, or OWNER/NAME. Default: openai/whisper-small.")
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="That of the narration, such as de. Default: as it sounds.")
    ] = None,
    audio_track: Annotated[
        int | None, typer.Option(min=0, help="Which audio track, from 0. Default: a player's.")
    ] = None,
    device: shared.Device = "auto",
) -> None:
    """Make a manifest from videos or frames, and a table, subtitles or the narration."""
    from zoo.importers.plan import Options
    from zoo.importers.run import import_data

    options = Options(
        captions=captions or (),
        columns=_columns(column or []),
        sheet=sheet,
        every=every,
        fps=fps,
        crop=crop,
        boxes=boxes,
        labels=labels,
        tissues=tissue or (),
        held_out={"val": val or (), "test": test or ()},
        by_sample=split_by_sample,
        boxes_on=boxes_on,
        stream=stream,
        reviewed=reviewed,
    )
    if speech and captions:
        raise ZooError(
            "Give --speech or --captions. To use both, transcribe first, and then give "
            f"--captions {out / 'transcripts'} and your own --captions, without --speech."
        )
    if speech:
        from zoo.facts.lexicon import load_lexicon
        from zoo.importers.speech.narration import Speech
        from zoo.labelling.narration import transcripts_for

        terms = load_lexicon(lexicon) if lexicon else None
        command = shlex.join(["zoo", "data", "import", *map(str, media), "--out", str(out)])
        found = transcripts_for(
            media,
            out,
            Speech(terms, whisper, language, audio_track, device),
            options,
            then=f"{command} --captions corrections.csv",
        )
        if found.page:
            note(
                "People say names aloud, so nothing is imported until you have reviewed it. Either"
                "\n- correct each transcript, and run this command again with --reviewed, or"
                f"\n- hear and confirm each sentence on the page {found.page}"
            )
            print(*found.files, sep="\n")
            return
        options = replace(options, captions=found.files)
    elif lexicon or whisper or language or audio_track is not None:
        raise ZooError("--lexicon, --whisper, --language and --audio-track need --speech.")
    splits = defaultdict(list)
    for row in import_data(media, out, options):
        splits[row["split"]].append(row)
    for name in filter(splits.get, ("train", "val", "test")):
        frames, groups = ({row[key] for row in splits[name]} - {""} for key in ("id", "group"))
        origin = f" of {some(sorted(groups))}" if groups else ""
        captioned = sum("caption" in row for row in splits[name])
        phases = len({row["phase"] for row in splits[name]} - {""})
        held = [counted(n, noun) for n, noun in ((captioned, "caption"), (phases, "phase")) if n]
        note(f"{name}: {' and '.join(held)} for {counted(len(frames), 'frame')}{origin}.")
    print(out / "manifest.csv")


def _show(report: "Report") -> None:
    from zoo.evaluation.scoring import by_reason

    for problem in report.problems:
        print(f"{'Error' if problem.fatal else 'Warning'}: {problem.at(report.source)}")
    if report.splits:
        rows = []
        for name, split in report.splits.items():
            counts = map(str, (split.samples, split.groups, split.captions))
            shares = (split.unknown_words, split.truncated, split.seen_in_training)
            rows.append([name, *counts, *("" if x is None else f"{x:.1%}" for x in shares)])
        header = ("samples", "groups", "captions", "unknown words", "truncated", "seen in training")
        shared.print_table(("split", *header), rows)
    if floor := report.blind_floor:
        print(f'\nThe blind floor on {floor.split}, always saying "{floor.sentence}":')
        print(", ".join(f"{name} {value:.4f}" for name, value in floor.scores.items()))
        for name, reason in by_reason(floor.unavailable).items():
            print(f"{name} is unavailable: {reason}")
    errors = sum(problem.fatal for problem in report.problems)
    print("", *report.caveats, sep="\n")
    print(f"Errors: {errors}. Warnings: {len(report.problems) - errors}.")


@commands.command()
def check(
    path: Annotated[str, typer.Argument(help="A manifest, or a data set's folder.")],
    recipe: Annotated[
        str | None, typer.Option(help="Count words and lengths by this recipe's text preset.")
    ] = None,
    metrics: Annotated[str | None, typer.Option(help="The metrics for the blind floor.")] = None,
    as_json: shared.AsJson = False,
) -> None:
    """List every problem by row, and say what a model that never looks would score."""
    from zoo.evaluation import data_check as checking
    from zoo.recipe import load_recipe
    from zoo.text import TextRules

    report = checking.check(path, load_recipe(recipe).text if recipe else TextRules(), metrics)
    if as_json:
        shared.print_json(report.to_json())
    else:
        _show(report)
    if not report.ok:
        raise typer.Exit(1)

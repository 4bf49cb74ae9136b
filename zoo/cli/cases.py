"""`zoo cases` and `zoo find`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import zoo
from zoo._util.progress import note
from zoo.cli import reporting, shared
from zoo.errors import ZooError, counted, listed

if TYPE_CHECKING:
    from zoo.report.cases.excerpts import Clips
    from zoo.report.cases.search import Match

commands = typer.Typer()


@commands.command()
def cases(
    model: shared.Model,
    videos: Annotated[list[Path], typer.Argument(help="Videos, or folders that hold them.")],
    out: Annotated[Path, typer.Option(help="The folder for the table, and a report of each case.")],
    every: Annotated[float, typer.Option(help="Seconds between captioned frames.")] = 1.0,
    window: reporting.Window = 7.0,
    min_confidence: reporting.MinConfidence = None,
    min_precision: shared.MinPrecision = None,
    lexicon: reporting.Lexicon = None,
    template: reporting.Template = None,
    no_frames: reporting.NoFrames = False,
    embed_frames: reporting.EmbedFrames = False,
    crop: reporting.Crop = False,
    beam: shared.Beam = None,
    batch_size: shared.BatchSize = 16,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    stream: shared.Stream = None,
    chapters: Annotated[
        bool | None,
        typer.Option(
            "--chapters/--no-chapters",
            help="Each folder is one case, or each video is. By default their names decide.",
        ),
    ] = None,
) -> None:
    """Report many videos, and write one table of their phases and events."""
    from zoo.report.cases.run import report_cases
    from zoo.report.cases.table import KEY_SHEET, PAGE, SHEET

    outcome = report_cases(
        zoo.load(model, device=device, precision=precision),
        videos,
        out,
        chapters=chapters,
        every=every,
        window=window,
        min_confidence=min_confidence,
        min_precision=min_precision,
        lexicon=lexicon,
        template=template,
        frames=not no_frames,
        embed_frames=embed_frames,
        crop=crop,
        beam=beam,
        batch_size=batch_size,
        stream=stream,
    )
    note(f"Reported {len(outcome.made)}, and skipped {len(outcome.skipped)} already done.")
    print(out / PAGE, out / SHEET, sep="\n")
    note(f"The key to the names is {out / KEY_SHEET}. Only the private folders name a recording.")
    if outcome.problems:
        raise ZooError(f"Not every case was reported whole.\n{listed(outcome.problems)}")


@commands.command()
def find(
    folder: Annotated[Path, typer.Argument(help="A folder that holds reports, at any depth.")],
    words: Annotated[
        list[str], typer.Argument(help="An instrument, action, step or event: hook dissecting.")
    ],
    clips: Annotated[
        Path | None, typer.Option(help="Cut a clip of each moment into this folder's private/.")
    ] = None,
    videos: Annotated[
        list[Path] | None, typer.Option(help="Where --clips may find videos that the key does not.")
    ] = None,
    as_json: shared.AsJson = False,
) -> None:
    """List the moments of stored reports that match some words."""
    from zoo.report.cases import search
    from zoo.report.cases.excerpts import Clips, cut_matches

    if videos and not clips:
        raise ZooError("--videos is for cutting clips. Add --clips with a folder for them.")
    query = " ".join(words)
    found = list(search.find(folder, query))
    problems = [str(each) for each in found if isinstance(each, ZooError)]
    matches = [each for each in found if isinstance(each, search.Match) and each.moments]
    cut = Clips()
    if clips and matches:
        cut, missing = cut_matches(matches, query, clips, videos or ())
        problems += missing
    _print_moments(matches, folder, cut, as_json)
    count = sum(len(match.moments) for match in matches)
    note(
        f"Moments: {count}, in {len(matches)} of {counted(len(found), 'report')}. {search.CAUTION}"
    )
    if not all(clip.plays for clip in cut.values()):
        note("Some clips are in a format that browsers do not play. Open them in VLC.")
    if problems:
        raise ZooError(listed(problems))


def _print_moments(matches: "list[Match]", root: Path, clips: "Clips", as_json: bool) -> None:
    from zoo.report.wording import chance, clock

    rows = []
    for match in matches:
        place = match.folder.relative_to(root).as_posix() if root.is_dir() else "."
        for moment in match.moments:
            clip = clips.get((match.folder, moment))
            if as_json:
                cut = {"clip": str(clip.file), "clip_start": clip.start} if clip else {}
                shared.print_json({"case": match.case, "report": place, **asdict(moment), **cut})
                continue
            likely = "" if moment.probability is None else chance(moment.probability)
            times = clock(int(moment.start)), clock(int(moment.end))
            row = [match.case if place == "." else place, *times, moment.kind, moment.text, likely]
            rows.append(row + [str(clip.file) if clip else ""] * bool(clips))
    if rows:
        header = ["Case", "From", "To", "Kind", "What", "Likely", *["Clip"] * bool(clips)]
        shared.print_table(header, rows)

"""`zoo report`."""

from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo._util.progress import note
from zoo.cli import shared
from zoo.errors import ZooError, counted, some

commands = typer.Typer()

Every = Annotated[
    float | None,
    typer.Option(help="Seconds between captioned frames. Default: 1, or a folder's every file."),
]
Window = Annotated[float, typer.Option(help="Smooth over these seconds. 0 for none.")]
MinConfidence = Annotated[
    float | None, typer.Option(help="Abstain below this. Default: the model's threshold.")
]
Lexicon = Annotated[
    str | None,
    typer.Option(
        help="Reads instruments and actions: a name or a TOML file. Default: the model's."
    ),
]
Template = Annotated[
    Path | None,
    typer.Option(help="A TOML file with your own wording and blanks for the operative note."),
]
NoFrames = Annotated[
    bool, typer.Option("--no-frames", help="Keep no picture or clip, not even in private/.")
]
EmbedFrames = Annotated[
    bool,
    typer.Option(
        "--embed-frames", help="Also write private/report.html, one file that holds its frames."
    ),
]
Crop = Annotated[bool, typer.Option("--crop", help="Cut black borders off.")]


@commands.command()
def report(
    model: shared.Model,
    source: Annotated[
        Path, typer.Argument(help="A video, or a folder of its chapters, frames or scene graphs.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for report.html and the other files.")],
    every: Every = None,
    fps: Annotated[float | None, typer.Option(help="A folder's frames a second.")] = None,
    numbered: Annotated[
        bool, typer.Option("--numbered", help="A file's time is the number in its name / --fps.")
    ] = False,
    window: Window = 7.0,
    min_confidence: MinConfidence = None,
    min_precision: shared.MinPrecision = None,
    lexicon: Lexicon = None,
    template: Template = None,
    no_frames: NoFrames = False,
    embed_frames: EmbedFrames = False,
    crop: Crop = False,
    beam: shared.Beam = None,
    batch_size: shared.BatchSize = 16,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    stream: shared.Stream = None,
    chapters: Annotated[
        bool, typer.Option("--chapters", help="Join a folder's videos, whatever their names.")
    ] = False,
) -> None:
    """Turn a video or a folder of frames into a timed report, with its operative note."""
    from zoo.report import folder
    from zoo.report.formats import files_of
    from zoo.report.report import make_report
    from zoo.report.stored import PRIVATE
    from zoo.report.wording import STATUSES, clock

    made = make_report(
        zoo.load(model, device=device, precision=precision),
        source,
        out,
        every=every,
        fps=fps,
        numbered=numbered,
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
        chapters=chapters,
    )
    size = f"{counted(made.frames, 'frame')} in {counted(len(made.segments), 'segment')}"
    shares = (f"{STATUSES[total.name].lower()} {clock(total.seconds)}" for total in made.coverage)
    note(f"{size}: {', '.join(shares)}.")
    if made.draft:
        note(f"The page opens on a draft note, to check and complete. {made.draft.scope}".strip())
    elif made.refusal:
        note(f"No operative note was drafted. {made.refusal}")
    for name in (*files_of(made), *[folder.EMBEDDED_PAGE] * embed_frames):
        print(out / name)
    private = "The recording's name is" if no_frames else "The frames and the recording's name are"
    note(f"{private} in {out / PRIVATE}, and in none of the report's files beside it.")
    if others := folder.others_in(out):
        note(f"{out} also holds {some(others, 3)}, which may identify a patient.")
    if made.truncated:
        raise ZooError(f"{source} is cut short, so its report stops at {clock(made.end)}.")

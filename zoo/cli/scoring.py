"""`zoo evaluate` and `zoo score`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import zoo
from zoo import outputs
from zoo._util.progress import is_first_process
from zoo.cli import shared
from zoo.files import write_json

if TYPE_CHECKING:
    from zoo.evaluation.scoring import Scores

Metrics = Annotated[
    str | None,
    typer.Option(help="Names from `zoo list metrics`, with commas. Default: the usual ones."),
]
Tokeniser = Annotated[str, typer.Option(help="zoo, or ptb as in the COCO benchmark (needs Java).")]
Lexicon = Annotated[
    str | None,
    typer.Option(
        help="Reads facts: a name from `zoo list lexicons`, a TOML file or a model's folder."
    ),
]


def _show(scores: "Scores", as_json: bool) -> None:
    from zoo.evaluation.scoring import by_reason

    if as_json:
        shared.print_json(scores.to_json())
        return
    systems = [scores, *scores.floors.values()]
    rows = [(key, *(f"{s[key]:.4f}" if key in s else "" for s in systems)) for key in scores]
    shared.print_table(("metric", "score", *scores.floors), rows)
    if scores.by_group:
        shown = ("accuracy", "jaccard", "boundary_error")
        each = scores.by_group.items()
        print()
        shared.print_table(
            ("video", *shown),
            [(name, *(f"{s[k]:.4f}" if k in s else "" for k in shown)) for name, s in each],
        )
    for keys, reason in by_reason(scores.unavailable).items():
        print(f"{keys}: unavailable: {reason}")
    for name, reason in scores.missing_floors.items():
        print(f"{name} was skipped: {reason}")
    if scores.seen:
        from zoo.model.provenance import in_words

        print(f"Not held out: the weights were {in_words(scores.seen)}.")
    print(f"\n{scores.count} samples. Signature: {scores.signature}")


def evaluate(
    model: shared.Model,
    data: shared.DataPath,
    split: Annotated[str, typer.Option(help="train, val or test.")] = "test",
    metrics: Metrics = None,
    tokeniser: Tokeniser = "zoo",
    lexicon: Lexicon = None,
    floors: Annotated[bool, typer.Option("--floors", help="Also score the floors.")] = False,
    record: Annotated[
        bool, typer.Option("--record", help="Put the scores and floors on the folder's card.")
    ] = False,
    keep_names: shared.KeepNames = False,
    beam: shared.Beam = None,
    length_penalty: shared.LengthPenalty = None,
    predictions: Annotated[Path | None, typer.Option(help="Write the sentences here.")] = None,
    batch_size: shared.BatchSize = 32,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    as_json: shared.AsJson = False,
    prompt: shared.Prompt = None,
    report: Annotated[
        bool, typer.Option("--report", help="Score what a report would state at each frame's time.")
    ] = False,
    window: Annotated[
        float | None, typer.Option(help="With --report, the seconds to smooth over. Default: 7.")
    ] = None,
    phases: Annotated[
        bool, typer.Option("--phases", help="Score the phases of data that has captions too.")
    ] = False,
) -> None:
    """Caption a split and score it, or score its phases."""
    if report and phases:
        raise zoo.ZooError("--report scores facts, and --phases scores phases. Choose one.")
    if report and (metrics or floors or record or tokeniser != "zoo"):
        raise zoo.ZooError(
            "--report scores facts alone. Leave out --metrics, --tokeniser, --floors and --record."
        )
    if window is not None and not report:
        raise zoo.ZooError("--window smooths a report. Add --report.")
    common: dict[str, Any] = {"data": data, "split": split, "lexicon": lexicon, "beam": beam}
    common |= {"keep_names": keep_names, "batch_size": batch_size, "length_penalty": length_penalty}
    wanted = predictions if is_first_process() else None
    with outputs.file(wanted, "predictions") if wanted else nullcontext() as staged:
        if report:
            from zoo.report.quality import evaluate_report

            own: dict[str, Any] = {} if prompt is None else {"prompt": prompt}
            loaded = zoo.load(model, device=device, precision=precision, **own)
            scores = evaluate_report(loaded, window=window, **common)
        else:
            scores = zoo.evaluate(
                model if prompt is None else zoo.load(model, device=device, prompt=prompt),
                metrics=metrics,
                tokeniser=tokeniser,
                floors=floors,
                record=record,
                phases=phases,
                device=device,
                precision=precision,
                **common,
            )
        if staged:
            write_json(staged, scores.predictions)
    if is_first_process():
        _show(scores, as_json)


def score(
    predictions: Annotated[Path, typer.Argument(help="{id: sentence} JSON, COCO JSON or a table.")],
    references: Annotated[Path, typer.Argument(help="The same forms, with any number an id.")],
    metrics: Metrics = None,
    tokeniser: Tokeniser = "zoo",
    lexicon: Lexicon = None,
    as_json: shared.AsJson = False,
) -> None:
    """Score anyone's sentences against references."""
    from zoo.evaluation.sentences import read_sentences

    said, wanted = read_sentences(predictions), read_sentences(references, references=True)
    try:
        scores = zoo.score(said, wanted, metrics=metrics, tokeniser=tokeniser, lexicon=lexicon)
    except zoo.ZooError as error:
        raise zoo.ZooError(f"{predictions} against {references}: {error}") from None
    _show(scores, as_json)

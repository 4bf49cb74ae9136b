"""`zoo evaluate` and `zoo score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import zoo
from zoo.cli import shared
from zoo.files import write_json
from zoo.progress import is_first_process

if TYPE_CHECKING:
    from zoo.evaluation.scoring import Scores

Metrics = Annotated[
    str | None,
    typer.Option(help="Names from `zoo list metrics`, with commas. Default: the n-gram ones."),
]
Tokeniser = Annotated[str, typer.Option(help="zoo, or ptb as in the COCO benchmark (needs Java).")]


def _show(scores: "Scores", as_json: bool) -> None:
    if as_json:
        shared.print_json(scores.to_json())
        return
    rows = [(name, f"{value:.4f}") for name, value in scores.items()]
    rows += [(name, f"unavailable: {reason}") for name, reason in scores.unavailable.items()]
    shared.print_table(("metric", "score"), rows)
    print(f"\n{scores.count} samples. Signature: {scores.signature}")


def evaluate(
    model: shared.Model,
    data: shared.DataPath,
    split: Annotated[str, typer.Option(help="train, val or test.")] = "test",
    metrics: Metrics = None,
    tokeniser: Tokeniser = "zoo",
    beam: shared.Beam = None,
    length_penalty: shared.LengthPenalty = None,
    predictions: Annotated[Path | None, typer.Option(help="Write the sentences here.")] = None,
    batch_size: shared.BatchSize = 32,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    as_json: shared.AsJson = False,
) -> None:
    """Caption a split and score it."""
    scores = zoo.evaluate(
        model,
        data=data,
        split=split,
        metrics=metrics,
        tokeniser=tokeniser,
        batch_size=batch_size,
        device=device,
        precision=precision,
        beam=beam,
        length_penalty=length_penalty,
    )
    if is_first_process():
        _show(scores, as_json)
        if predictions:
            write_json(predictions, scores.predictions)


def score(
    predictions: Annotated[Path, typer.Argument(help="{id: sentence} JSON, COCO JSON or a table.")],
    references: Annotated[Path, typer.Argument(help="The same forms, with any number an id.")],
    metrics: Metrics = None,
    tokeniser: Tokeniser = "zoo",
    as_json: shared.AsJson = False,
) -> None:
    """Score anyone's sentences against references."""
    from zoo.evaluation.sentences import read_sentences

    said, wanted = read_sentences(predictions), read_sentences(references)
    try:
        scores = zoo.score(said, wanted, metrics=metrics, tokeniser=tokeniser)
    except zoo.ZooError as error:
        raise zoo.ZooError(f"{predictions} against {references}: {error}") from None
    _show(scores, as_json)

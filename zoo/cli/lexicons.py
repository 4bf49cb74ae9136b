"""`zoo lexicon draft` and `zoo lexicon check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zoo import outputs
from zoo._util.progress import note
from zoo.cli import shared
from zoo.errors import ZooError
from zoo.files import write_text

if TYPE_CHECKING:
    from zoo.data.sample import Sample

commands = typer.Typer()
Most = Annotated[int, typer.Option(min=0, help="List at most this many sentences.")]


def _samples(data: str) -> "list[Sample]":
    from zoo.importers.datasets import load_data

    samples = [sample for split in load_data(data, "boxes").splits.values() for sample in split]
    if not any(sample.references for sample in samples):
        raise ZooError(f"{data} holds no captions.")
    return samples


def _list_unread(lexicon: str | Path, samples: "list[Sample]", most: int) -> None:
    from zoo.facts.drafting import unread_sentences
    from zoo.facts.lexicon import load_lexicon

    sentences = [sentence for sample in samples for sentence in sample.references]
    unread = unread_sentences(load_lexicon(lexicon), sentences)
    if unread[:most]:
        rows = [
            (str(u.count), str(u.facts), " ".join(u.words), " ".join(u.sentence.split()))
            for u in unread[:most]
        ]
        shared.print_table(("captions", "facts", "unknown words", "sentence"), rows)
    if len(unread) > most:
        print(f"... and {len(unread) - most} more. Raise --most to see them.")
    partly, failed = (sum(u.count for u in unread if bool(u.facts) == has) for has in (True, False))
    print(
        f"Of {len(sentences)} captions, {len(sentences) - partly - failed} are read whole, "
        f"{partly} have unknown words, and {failed} give no fact."
    )


@commands.command()
def draft(
    data: shared.DataPath,
    out: Annotated[Path, typer.Option(metavar="FILE.toml", help="A new file for the lexicon.")],
    instrument: Annotated[
        list[str] | None, typer.Option(help="An instrument that no box is labelled with.")
    ] = None,
    tissue: Annotated[list[str] | None, typer.Option(help="A tissue, likewise.")] = None,
    most: Most = 20,
) -> None:
    """Draft a lexicon from labels and captions, and list the sentences that it cannot read."""
    from zoo.data.graph import canonical_label
    from zoo.facts import drafting

    if out.suffix.lower() != ".toml":
        raise ZooError(f"--out {out}: a lexicon's name ends in .toml.")
    with outputs.file(out, "lexicon") as staged:
        samples = _samples(data)
        objects = [found for sample in samples if sample.graph for found in sample.graph.objects]
        labels: dict[str, str | None] = dict.fromkeys(found.label for found in objects)
        labels |= {found.label: found.kind for found in objects if found.kind}
        for kind, names in (("instrument", instrument), ("tissue", tissue)):
            labels |= dict.fromkeys(map(canonical_label, names or ()), kind)
        file = drafting.draft((text for sample in samples for text in sample.references), labels)
        write_text(staged, drafting.as_toml(file))
    _list_unread(out, samples, most)
    note(
        f"Wrote {out}: {len(file.instruments)} instruments, {len(file.verbs)} verbs, "
        f"{len(file.targets)} targets and {len(file.findings)} findings. Correct it, then give it "
        "as --lexicon."
    )


@commands.command()
def check(
    lexicon: Annotated[str, typer.Argument(help="A TOML file, or a registered name.")],
    data: shared.DataPath,
    most: Most = 20,
) -> None:
    """List the sentences that a lexicon cannot read."""
    _list_unread(lexicon, _samples(data), most)

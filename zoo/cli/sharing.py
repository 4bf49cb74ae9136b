"""`zoo publish` and `zoo pull`."""

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from zoo import registry
from zoo._util.progress import note
from zoo.cli import shared
from zoo.errors import ZooError, warn

commands = typer.Typer()


@commands.command()
def publish(
    model: shared.Model,
    repository: Annotated[str, typer.Argument(help="OWNER/NAME on the Hugging Face Hub.")],
    public: Annotated[bool, typer.Option("--public", help="Let anyone see it.")] = False,
    license: Annotated[
        str | None, typer.Option(help="Such as cc-by-nc-4.0, or the name of your own terms.")
    ] = None,
    example: Annotated[
        bool, typer.Option("--example", help="Also publish the folder's example input.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would leave the machine; send nothing.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Go on: I have read the listed words, and may share them.")
    ] = False,
    keep_names: shared.KeepNames = False,
    as_json: shared.AsJson = False,
) -> None:
    """Upload a model in one commit, privately by default, and print the revision to pin."""
    from zoo.hub.remote import Address

    Address.parse(repository)
    from zoo.catalog import locate
    from zoo.hub import upload

    done = upload.publish(
        locate(model),
        repository,
        public=public,
        license=license,
        example=example,
        dry_run=dry_run,
        keep_names=keep_names,
        yes=yes,
    )
    if as_json:
        shared.print_json(asdict(done))
    elif dry_run:
        shared.print_table(("file", "bytes"), ((n, f"{size:,}") for n, size in done.files.items()))
    else:
        print(done)
    if dry_run:
        note(f"Nothing was sent. {repository} would be {'public' if public else 'private'}.")


@commands.command()
def pull(
    model: Annotated[str, typer.Argument(help="OWNER/NAME[@REVISION], or a plugin's name for it.")],
    out: Annotated[Path | None, typer.Option(help="Also copy it to this folder.")] = None,
) -> None:
    """Download a model to the Hub's cache, and print its folder."""
    from zoo.hub import download
    from zoo.store import saving
    from zoo.store.folder import read_config

    if model in registry.list_models():
        target = str(registry.find("model", model).target)
        if Path(target).is_dir():
            raise ZooError(f"{model} is already installed, in {target}.")
        model = target
    from zoo.hub.remote import Address

    address = Address.parse(model)
    with saving.destination(out) if out else nullcontext() as staged:
        pulled = download.pull(address)
        folder = pulled.snapshot
        if staged:
            saving.copy(folder, staged)
    config = read_config(pulled.model)
    for absent in config.absent_plugins():
        warn(absent)
    if pulled.model == folder and config.builds_on:
        note(f"It also needs {config.builds_on}, which is fetched when it is first loaded.")
    note(f"Pin this revision as {Address(address.repository, folder.name)}")
    print(out or folder)

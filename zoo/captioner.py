"""The public face: thin calls to what lies below."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo._util.arguments import typed
from zoo._util.progress import is_first_process, note
from zoo.catalog import ModelSource, locate
from zoo.data.inputs import Input, is_several
from zoo.data.sample import Data
from zoo.errors import ZooError
from zoo.facts.lexicon import LexiconSource
from zoo.model.captions import Caption
from zoo.model.loaded import LoadedModel
from zoo.phases.recipe import is_phase_recipe, load_phase_recipe
from zoo.recipe import Overrides, Recipe
from zoo.store import folder

if TYPE_CHECKING:
    from zoo.hub.upload import Publication
    from zoo.labelling.proposal import Proposal
    from zoo.report.report import Report

__all__ = ["Caption", "Captioner", "load", "train"]


class Captioner(LoadedModel):
    """What `zoo.load` and `zoo.train` return."""

    @property
    def example(self) -> Path:
        """The input that came with the model."""
        found = folder.examples(self.path) if self.path else []
        if not found:
            raise ZooError(f"{self.path or 'This model'} has no example. Give it an input.")
        return min(found, key=lambda file: file.suffix not in self.feature.suffixes)

    @typed
    def save(
        self, path: str | os.PathLike[str], *, half: bool = False, keep_names: bool = False
    ) -> None:
        """Write the model folder, with the licence and the example that the model came with.

        `half` rounds the weights to fp16, which halves the file. They load as fp32. `keep_names`
        keeps the names of private data sets, which folders of version 0.1.0 hold.
        """
        from zoo.store import saving

        saving.save(self, Path(path), half=half, keep_names=keep_names)

    @typed
    def push_to_hub(
        self,
        repository: str,
        *,
        public: bool = False,
        license: str | None = None,
        example: bool = False,
        dry_run: bool = False,
        keep_names: bool = False,
        yes: bool = False,
    ) -> "Publication":
        """Upload the model to `owner/name` in one commit, and return the address to pin.

        A new repository is private unless `public`. The example goes only if asked for.
        Words that may identify someone stop it, and are listed; `yes` says that you have read them.
        """
        from zoo.hub.upload import publish

        with tempfile.TemporaryDirectory() as staged:
            self.save(staged, keep_names=keep_names)
            done = publish(
                Path(staged),
                repository,
                public=public,
                license=license,
                example=example,
                dry_run=dry_run,
                keep_names=keep_names,
                yes=yes,
            )
        note(f"Would publish {', '.join(done.files)}." if dry_run else f"Published {done}")
        return done

    @typed
    def export(self, out: str | os.PathLike[str], *, check: Input | Iterable[Input] = ()) -> None:
        """Write ONNX graphs and a `run.py` that needs no torch. It must agree on `check` too."""
        from zoo.export.folder import export

        inputs: Any = check if is_several(check) else [check]
        export(self, Path(out), inputs)

    def report(
        self,
        source: str | os.PathLike[str] | Iterable[Input],
        out: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> "Report":
        """Turn a video, a folder or any frames into a timed report, and write it to `out`."""
        from zoo.report.report import make_report

        return make_report(self, source, out, **options)

    @typed
    def propose(
        self,
        videos: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        out: str | os.PathLike[str],
        **options: Any,
    ) -> "Proposal":
        """Write a page of the frames that would teach this model most, for a person to label."""
        from zoo.labelling.proposal import propose

        several = [videos] if isinstance(videos, str | os.PathLike) else videos
        return propose(self, list(map(Path, several)), Path(out), **options)


@typed
def load(
    source: ModelSource, *, device: str = "auto", precision: str = "auto", **options: Any
) -> Captioner:
    """Load a model by its registered name, its folder, or `owner/name[@revision]` on the Hub.

    A list of these, or of loaded models, gives their ensemble. `options` change those of a whole
    model, such as its `prompt`.
    """
    return folder.load(Captioner, locate(source), options).to(device, precision)


@typed
def train(
    recipe: str | Path | Recipe | None = None,
    *,
    data: str | Path | Data,
    out: str | os.PathLike[str],
    overrides: Overrides = (),
    init: Captioner | str | os.PathLike[str] | None = None,
    resume: bool = False,
    device: str = "auto",
    tensorboard: bool = False,
    keep_names: bool = False,
    lexicon: LexiconSource | None = None,
) -> Captioner:
    """Train a recipe, and return the model that `out` then holds.

    `overrides` is `{"encoder.layers": 2}` or `["encoder.layers=2"]`. With `init`, that model is
    fine-tuned: the network is its own, and the recipe, if any, says only how to train. With
    `keep_names`, the card names the data and its groups though they are not public.

    With `lexicon`, the model carries it. A model of `init` that has classes of its own is taught
    the lexicon's, and `config.about.findings` then says how well it learned each.

    A phase recipe puts a phase model on top of `init`, which stays as it is.
    """
    from zoo.model.distributed import Team
    from zoo.training import phases, run

    if isinstance(recipe, str | Path) and is_phase_recipe(recipe):
        if lexicon:
            raise ZooError("A phase model keeps the lexicon of --init. Leave out --lexicon.")
        chosen, team = load_phase_recipe(recipe, overrides), Team(device)
        options: dict[str, Any] = {"init": init, "device": device, "keep_names": keep_names}
        team.once(lambda: phases.train(chosen, data=data, out=Path(out), **options))
        return load(Path(out), device=device)
    used = run.train(
        recipe,
        data=data,
        out=out,
        overrides=overrides,
        init=init,
        resume=resume,
        device=device,
        tensorboard=tensorboard,
        keep_names=keep_names,
        lexicon=lexicon,
    )
    model = load(Path(out), device=str(used))
    if init and not lexicon and is_first_process():
        phases.inherit(init, model)
    return model

"""`predicted-scene`: a bare frame becomes the scene graph that SGT reads, and beliefs about it."""

import copy
import functools
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zoo.data.images import content_hash, glance_at
from zoo.errors import ZooError
from zoo.evaluation.lexicon import Fact, Lexicon, LexiconFile, load_lexicon
from zoo.interfaces import (
    Batch,
    Features,
    Neighbour,
    Neighbours,
    Portable,
    Sample,
    Syllabus,
    Teachable,
    Tensors,
)
from zoo.options import ADDED, Count, Share, Size
from zoo_plugins.features.homogenise import channels, homogenise
from zoo_plugins.features.pixels import Side, boxes_of
from zoo_plugins.features.readers import Scene, require_image
from zoo_plugins.features.surgical_scene import losses, portable, teaching
from zoo_plugins.features.surgical_scene import views as viewing
from zoo_plugins.features.surgical_scene.backbone import TokenBackbone
from zoo_plugins.features.surgical_scene.heads import (
    Heads,
    Logits,
    evidence_of,
    is_outside,
    marginals,
)
from zoo_plugins.features.surgical_scene.reader import beliefs_of, owners, scene_of
from zoo_plugins.features.surgical_scene.start import read_start
from zoo_plugins.features.surgical_scene.taught_heads import TaughtHeads

Few = Annotated[int, Field(ge=0, le=16)]
Level = Annotated[float, Field(gt=0, le=255)]
Channels = Annotated[int, Field(ge=0, le=4096), ADDED]
LexiconName = Annotated[str, Field(pattern=r"^[\w-]+$|\.toml$")]
Parents = Annotated[tuple[tuple[Size, Size, Size, Size], ...], Field(max_length=64), ADDED]


class PredictedScene(Teachable):
    """The heads learn in a `feature` phase, from boxes, masks and what the lexicon reads.

    They then stay as they are, unless `finetune` lets them and the last blocks learn on. A taught
    model has further heads on top of its `parents`', of which the option gives the sizes.
    """

    provides = frozenset({"adjacency", "kinds", "boxes"})
    teaching_losses: ClassVar[Mapping[str, float]] = {"boxes": 20, "anatomy": 4}
    heads: Heads | TaughtHeads
    emphasis: Tensor
    labelled: Tensor
    """[2, I]: the instruments that samples without captions label, and those with."""

    def __init__(
        self,
        *,
        lexicon: LexiconName | dict[str, Any] = "cholecystectomy",
        labels: tuple[str, ...] = (),
        findings: Annotated[tuple[str, ...], ADDED] = (),
        regions: tuple[str, ...] = (),
        verbs: tuple[str, ...] = (),
        targets: tuple[str, ...] = (),
        anatomy: bool = True,
        tool_region: str = "tool",
        backbone: str = "vit_small_patch14_dinov2.lvd142m",
        pretrained: bool = True,
        size: tuple[Side, Side] = (224, 294),
        blocks: tuple[Count, ...] = (),
        neck: Channels = 0,
        outside: Channels = 0,
        start: Annotated[str, ADDED] = "",
        light: Annotated[tuple[Level, Level, Level], ADDED] = viewing.LIGHT,
        sighted: Annotated[tuple[str, ...], ADDED] = (),
        unnamed: Annotated[bool, ADDED] = False,
        width: Size = 96,
        seconds: Few = 2,
        views: Few = 2,
        threshold: Share = 0.5,
        finetune: bool = False,
        parents: Parents = (),
    ) -> None:
        super().__init__()
        self._lexicon_source, self._size, self._threshold = lexicon, size, threshold
        self._finetune, self.learns_from_embeddings = finetune, not finetune
        self.views, self.neighbours = views, Neighbours(seconds, seconds)
        regions = regions or ("background",)
        self.names = losses.Classes(labels, regions, (None, *verbs), (None, *targets), tool_region)
        self._tissues = [i for i, name in enumerate(regions) if i and name != tool_region]
        self.cues = (*labels, *(regions[i] for i in self._tissues if regions[i] not in labels))
        self._start, self._colours, self._findings = start, light, findings
        self._outside = outside
        self._instruments = [name not in findings for name in labels] or [True]
        sights = [self.names.sight(name) if name in sighted else -1 for name in targets]
        self._sights = sights if sighted else []
        self._tool = self.names.sight(tool_region) if unnamed else -1
        # The stored weights call the backbone so.
        self.eyes = TokenBackbone(backbone, size, blocks, pretrained, finetune, neck)
        self.cheap = sum(weights.numel() for weights in self.eyes.parameters()) < 8_000_000
        sizes = (max(len(labels), 1), len(regions), 1 + len(verbs), 1 + len(targets))
        first, *later = (*parents, sizes)
        self.heads = Heads(self.eyes.channels, self.eyes.grid, width, first)
        for taught in later:
            self.heads = TaughtHeads(self.heads, self.eyes.channels, self.eyes.grid, taught)
        self.channels = channels(1 + sizes[0] + sizes[1], 1 + sizes[2] + sizes[3])
        self.reads = f"an image's pixels, in which heads on {self.eyes.name} find a scene graph"
        self.register_buffer("labelled", torch.zeros(2, sizes[0]))
        self.register_buffer("emphasis", torch.ones(len(regions)))
        self._supervision: dict[tuple[str, int], losses.Supervision] = {}
        self._inherited: dict[tuple[str, int], Logits] = {}

    @classmethod
    def configure(cls, options: Mapping[str, Any], samples: Sequence[Sample]) -> Mapping[str, Any]:
        if options["labels"]:  # A trained model keeps what it knows.
            return {**options, "start": ""}
        lexicon = _lexicon_in(options["lexicon"])
        facts = {fact for sample in samples for fact in losses.facts_of(sample, lexicon)}
        boxed = {label for sample in samples for label, _ in boxes_of(sample)}
        boxed |= {name for sample in samples for name in sample.instruments or ()}
        if not boxed | facts:
            raise ZooError(
                f"No sample has boxes, and the lexicon {lexicon.name} finds no instrument in the "
                "captions. Import boxes with `zoo data import`, or set feature.lexicon."
            )
        masks = (sample.mask.labels for sample in samples if sample.mask and options["anatomy"])
        labels = _sorted(boxed | {fact.instrument for fact in facts})
        regions = tuple(dict.fromkeys(label for names in masks for label in names))
        targets = _sorted(fact.target for fact in facts)
        return {
            **options,
            "lexicon": lexicon.registered or lexicon.file.model_dump(mode="json"),
            "labels": labels,
            **({"findings": _sorted(lexicon.findings & set(labels))} if lexicon.findings else {}),
            "regions": regions,
            "verbs": _sorted(fact.verb for fact in facts),
            "targets": targets,
            "sighted": tuple(name for name in targets if name in (*labels, *regions)),
            "unnamed": options["tool_region"] in regions,
        }

    @functools.cached_property
    def _lexicon(self) -> Lexicon:
        return _lexicon_in(self._lexicon_source)

    def prepare(self, samples: Sequence[Sample]) -> None:
        if self._start:
            self.load_state_dict(read_start(Path(self._start), self.names, self), strict=False)
        self.eyes.load()
        self._count(samples)

    def _count(self, samples: Sequence[Sample]) -> None:
        if masks := [sample.mask for sample in samples if sample.mask]:
            self.emphasis.copy_(losses.region_emphasis(masks, self.names.regions))
        for sample in samples:
            facts = losses.facts_of(sample, self._lexicon)
            self.heads.counts += self.names.triplets(facts).to(self.heads.counts)
            row = self.labelled[int(bool(sample.references))]
            row.copy_(row.maximum(self._shown(sample)))

    def _shown(self, sample: Sample) -> Tensor:
        """Mark the instruments that its caption, its boxes or its list name. [I]."""
        seen = {fact.instrument for fact in losses.facts_of(sample, self._lexicon)}
        seen.update(dict(boxes_of(sample)), () if sample.references else sample.instruments or ())
        return self.labelled.new_tensor([name in seen for name in self.names.instruments] or [0])

    def taught_options(
        self, options: Mapping[str, Any], syllabus: Syllabus, samples: Sequence[Sample]
    ) -> Mapping[str, Any]:
        return {
            **options,
            **teaching.classes(self.names, syllabus, samples),
            "light": teaching.light_for(samples, self._colours),
            "parents": (*options.get("parents", ()), self.heads.sizes),
            "start": "",
            "views": 0,
            "outside": 0 if self._takes_for_outside(samples) else self._outside,
        }

    @torch.no_grad()
    def _takes_for_outside(self, samples: Sequence[Sample]) -> bool:
        """Open surgery, say, would be refused. What is familiar is then learned from it alone."""
        if not self._outside:
            return False
        views = torch.cat([self.read(s) for s in samples[:: -(-len(samples) // teaching.MEASURED)]])
        found = is_outside(self.embed(views.to(self.emphasis.device))[:, 0, :-2], self._outside)
        return found is not None and float(found.float().mean()) > teaching.REFUSED

    def inherit(self, parent: Self, syllabus: Syllabus) -> None:
        assert isinstance(self.heads, TaughtHeads)
        self.eyes.load_state_dict(parent.eyes.state_dict())
        self.heads.parent.load_state_dict(parent.heads.state_dict())
        teaching.connect(self.heads, parent.names, self.names, syllabus)
        self._supervision.clear()
        named = parent.labelled[1].to(self.labelled) @ self.heads.from_instruments
        self.labelled.zero_()[1] = (named > 0) * self._stated

    @property
    def _stated(self) -> Tensor:
        """Mark the labels that the lexicon has facts for. [I]."""
        subjects = {*self._lexicon.instruments, *self._findings}
        return self.labelled.new_tensor([name in subjects for name in self.names.instruments])

    def begin(self, samples: Sequence[Sample], batches: Iterable[Batch]) -> None:
        assert isinstance(self.heads, TaughtHeads)
        self._count(samples)
        self.labelled[1] *= self._stated
        frames = (
            (
                _patches(torch.cat([tokens for tokens in batch.embedded if tokens is not None])),
                torch.stack(list(map(self._shown, batch.samples))),
            )
            for batch in batches
        )
        masked = {name for sample in samples if sample.mask for name in sample.mask.labels[1:]}
        teaching.survey(self.heads, frames, [name in masked for name in self.names.regions])

    def imagine(self, samples: Sequence[Sample]) -> Features:
        facts = [losses.facts_of(sample, self._lexicon) for sample in samples]
        joint = teaching.imagined_joint(torch.stack(list(map(self.names.triplets, facts))))
        scenes = [teaching.imagined(each, self.names, self._tissues) for each in facts]
        return self._homogenised(scenes, joint)

    def check(self, sample: Sample) -> None:
        require_image(sample)

    def read(self, sample: Sample) -> Tensor:
        assert sample.image is not None
        draw = random.Random(f"{content_hash(sample.image)}|{sample.view}") if sample.view else None
        return viewing.view(glance_at(sample.image), self._size, draw, self._colours)[None]

    def cache_key(self, sample: Sample) -> str | None:
        if self._finetune or sample.image is None:
            return None
        viewed = f"{viewing.VERSION}{self._colours if self._colours != viewing.LIGHT else ''}"
        return f"{content_hash(sample.image)}|{sample.view}|{viewed}|{self.eyes.identity}"

    def embed(self, inputs: Tensor) -> Tensor:
        tokens: Tensor = self.eyes(inputs)
        return tokens

    def in_precision(self, name: str) -> Self:
        if name != "bf16":  # int8 would change the facts of too many frames.
            return self
        fast = copy.copy(self)
        fast._modules = self._modules | {"eyes": self.eyes.in_bf16()}
        return fast

    def loss(self, samples: Sequence[Sample], inputs: Sequence[Tensor]) -> Tensors:
        joined = torch.cat(list(inputs))
        tokens = self.embed(joined) if self._finetune else joined
        patches, heads = _patches(tokens), self.heads.train(self.training)
        if self._finetune or isinstance(heads, Heads):
            return self._losses(samples, tokens, heads(patches))
        # The frozen heads are most of the work, and give a view the same in every epoch.
        keys = [(sample.id, sample.view) for sample in samples]
        for key, rows in zip(keys, patches, strict=True):
            if key not in self._inherited:
                self._inherited[key] = heads.inherited(rows[None])
        parts = zip(*(self._inherited[key] for key in keys), strict=True)
        return self._losses(samples, tokens, heads(patches, Logits(*map(torch.cat, parts))))

    def _losses(self, samples: Sequence[Sample], tokens: Tensor, logits: Logits) -> Tensors:
        for sample, rows in zip(samples, tokens, strict=True):
            if (sample.id, sample.view) not in self._supervision:
                facts, places = losses.facts_of(sample, self._lexicon), rows[1:, -2:].detach()
                with torch.autocast("cpu", enabled=False):
                    self._supervision[sample.id, sample.view] = losses.supervision_of(
                        sample, places.float().cpu(), self.names, facts, self.labelled.cpu()
                    )
        with torch.autocast(tokens.device.type, enabled=False):
            wanted = [self._supervision[s.id, s.view] for s in samples]
            if isinstance(self.heads, Heads):
                return losses.losses(logits, wanted, self.emphasis)
            wanted = teaching.on_tools(self.heads, wanted, logits)
            restraint = {"restraint": len(samples) * self.heads.restraint()}
            return losses.losses(logits, wanted, self.emphasis) | restraint

    def forward(
        self,
        samples: Sequence[Sample],
        embedded: Sequence[Tensor | None],
        windows: Sequence[Sequence[Neighbour]] = (),
    ) -> Features:
        frames = {id(n.embedded): n.embedded for window in windows for n in window}
        rows = {key: row for row, key in enumerate(frames)}
        tokens = torch.cat([tensor for tensor in frames.values() if tensor is not None])
        learning = self._finetune and self.training and torch.is_grad_enabled()
        with torch.set_grad_enabled(learning):
            logits: Logits = self.heads.train(learning)(_patches(tokens))
        own = [rows[id(tensor)] for tensor in embedded]

        # Each frame of a window votes on every triplet, the nearer ones with more weight.
        assert self.neighbours is not None
        weights = torch.zeros(len(samples), len(frames))
        for place, window in enumerate(windows):
            for offset, _, tensor in window:
                weights[place, rows[id(tensor)]] = self.neighbours.before + 1 - abs(offset)
        weights = (weights / weights.sum(1, keepdim=True)).to(tokens.device)
        with torch.autocast(tokens.device.type, enabled=False):
            joint = torch.tensordot(weights, logits.joint(self._sights), 1)
            tools = self.labelled[1] * self.labelled.new_tensor(self._instruments)
            some = weights @ logits.any_instrument(tools, self._tool)
        central = Logits(*(part[own] for part in logits))
        return replace(
            self._graph(joint, central, tokens[own, 1:, -2:]),
            beliefs=None if self.training else self._beliefs(joint.detach(), some.detach()),
            appearance=tokens[own, 0, :-2].detach().float(),
            cues=self._cues(central),
            foreign=is_outside(tokens[own, 0, :-2], self._outside),
            losses=self._losses(samples, tokens[own], central) if learning else {},
        )

    def _cues(self, logits: Logits) -> Tensor:
        """Return each instrument's probability, and each tissue's share of the view."""
        count = len(self.names.instruments)
        tissues = [self.names.regions.index(name) for name in self.cues[count:]]
        areas = logits.regions.detach().softmax(-1).mean(1)[:, tissues]
        return torch.cat([logits.present.detach().sigmoid()[:, :count], areas], 1)

    def _graph(self, joint: Tensor, logits: Logits, places: Tensor) -> Features:
        """An instrument's nodes carry its probability, and those of its verbs and targets."""
        present = joint.sum((2, 3))
        grids = (
            part.detach().float().unflatten(1, self.eyes.grid).cpu().numpy()
            for part in (logits.maps.sigmoid(), logits.regions.softmax(-1), places)
        )
        scenes = []
        for chances, maps, regions, where in zip(present.tolist(), *grids, strict=True):
            found = [i for i, chance in enumerate(chances) if chance >= self._threshold]
            scenes.append(scene_of(maps, found, regions, self._tissues, where))
        return self._homogenised(scenes, joint)

    def _homogenised(self, scenes: Sequence[Scene], joint: Tensor) -> Features:
        said = zip(scenes, evidence_of(joint), strict=True)
        evidence = [rows[owners(scene, len(rows))] for scene, rows in said]
        count = 1 + joint.shape[1] + len(self.names.regions)
        jitter = (0.03, 0.05, 0.5) if self.training else None
        graph = homogenise(scenes, count, pad_sequence(evidence, True), jitter)
        return replace(graph, objects=list(map(self._objects, scenes)))

    def _objects(self, scene: Scene) -> list[tuple[str, Any]]:
        names = ("", *self.names.instruments, *self.names.regions)
        return [(names[i], box) for i, box in zip(scene.labels, scene.boxes, strict=True) if i]

    def _beliefs(self, joint: Tensor, some: Tensor) -> list[dict[Fact, float]]:
        tables = (table.cpu().numpy() for table in marginals(joint, self.labelled[1]))
        return [
            beliefs_of(rows, self._fact_names, chance * (self._tool >= 0), self._findings)
            for chance, *rows in zip(some.tolist(), *tables, strict=True)
        ]

    @property
    def _fact_names(self) -> tuple[Sequence[str | None], ...]:
        return self.names.instruments, self.names.verbs[1:], self.names.targets[1:]

    def portable(self) -> Portable:
        return portable.portable(
            self.eyes,
            self.heads,
            lambda: self.labelled[1],
            1 + len(self.heads.counts) + len(self.names.regions),
            portable.Seeing(
                self._colours, self._sights, self._tool, self._instruments, self._outside
            ),
            size=self._size,
            threshold=self._threshold,
            tissues=self._tissues,
            names=self._fact_names,
            findings=self._findings,
        )


def _lexicon_in(option: str | Mapping[str, Any]) -> Lexicon:
    """A trained model holds a file's tables, since its path may be private, or gone."""
    if isinstance(option, str):
        return load_lexicon(option)
    return Lexicon("own", LexiconFile.model_validate(option), "feature.lexicon")


def _sorted(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({name for name in names if name}))


def _patches(tokens: Tensor) -> Tensor:
    """Return the patches' channels, in the precision of the work at hand. [n, P, C]."""
    kind = tokens.device.type
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
    return tokens[:, 1:, :-2].to(dtype)

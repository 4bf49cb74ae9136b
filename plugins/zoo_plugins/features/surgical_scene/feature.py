"""`predicted-scene`: a bare frame becomes the scene graph that SGT reads, and beliefs about it."""

import copy
import functools
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zoo.data.images import content_hash, glance_at
from zoo.errors import ZooError
from zoo.evaluation.lexicon import Fact, Lexicon, load_lexicon
from zoo.interfaces import Feature, Features, Neighbour, Neighbours, Portable, Sample, Tensors
from zoo.options import Count, Share, Size
from zoo_plugins.features.homogenise import channels, homogenise
from zoo_plugins.features.pixels import Side, boxes_of
from zoo_plugins.features.readers import Scene, require_image
from zoo_plugins.features.surgical_scene import losses, portable
from zoo_plugins.features.surgical_scene import views as viewing
from zoo_plugins.features.surgical_scene.backbone import TokenBackbone
from zoo_plugins.features.surgical_scene.heads import Heads, Logits, evidence_of, marginals
from zoo_plugins.features.surgical_scene.reader import beliefs_of, owners, scene_of
from zoo_plugins.features.surgical_scene.start import read_start

Few = Annotated[int, Field(ge=0, le=16)]
Level = Annotated[float, Field(gt=0, le=255)]


class PredictedScene(Feature):
    """The heads learn in a `feature` phase, from boxes, masks and what the lexicon reads.

    They then stay as they are, unless `finetune` lets them and the last blocks learn on.
    """

    provides = frozenset({"adjacency", "kinds", "boxes"})
    emphasis: Tensor
    labelled: Tensor
    """[2, I]: the instruments that samples without captions label, and those with."""

    def __init__(
        self,
        *,
        lexicon: Annotated[str, Field(pattern=r"^[\w-]+$|\.toml$")] = "cholecystectomy",
        labels: tuple[str, ...] = (),
        regions: tuple[str, ...] = (),
        verbs: tuple[str, ...] = (),
        targets: tuple[str, ...] = (),
        anatomy: bool = True,
        tool_region: str = "tool",
        backbone: str = "vit_small_patch14_dinov2.lvd142m",
        pretrained: bool = True,
        size: tuple[Side, Side] = (224, 294),
        blocks: tuple[Count, ...] = (),
        neck: Annotated[int, Field(ge=0, le=4096)] = 0,
        start: str = "",
        light: tuple[Level, Level, Level] = viewing.LIGHT,
        sighted: tuple[str, ...] = (),
        unnamed: bool = False,
        width: Size = 96,
        seconds: Few = 2,
        views: Few = 2,
        threshold: Share = 0.5,
        finetune: bool = False,
    ) -> None:
        super().__init__()
        self._lexicon_name, self._size, self._threshold = lexicon, size, threshold
        self._finetune, self.learns_from_embeddings = finetune, not finetune
        self.views, self.neighbours = views, Neighbours(seconds, seconds)
        regions = regions or ("background",)
        self.names = losses.Classes(labels, regions, (None, *verbs), (None, *targets), tool_region)
        self._tissues = [i for i, name in enumerate(regions) if i and name != tool_region]
        self.cues = (*labels, *(regions[i] for i in self._tissues if regions[i] not in labels))
        self._start, self._colours = start, light
        sights = [self.names.sight(name) if name in sighted else -1 for name in targets]
        self._sights = sights if sighted else []
        self._tool = self.names.sight(tool_region) if unnamed else -1
        # The stored weights call the backbone so.
        self.eyes = TokenBackbone(backbone, size, blocks, pretrained, finetune, neck)
        self.cheap = sum(weights.numel() for weights in self.eyes.parameters()) < 8_000_000
        sizes = (max(len(labels), 1), len(regions), 1 + len(verbs), 1 + len(targets))
        self.heads = Heads(self.eyes.channels, self.eyes.grid, width, sizes)
        self.channels = channels(1 + sizes[0] + sizes[1], 1 + sizes[2] + sizes[3])
        self.reads = f"an image's pixels, in which heads on {self.eyes.name} find a scene graph"
        self.register_buffer("labelled", torch.zeros(2, sizes[0]))
        self.register_buffer("emphasis", torch.ones(len(regions)))
        self._supervision: dict[tuple[str, int], losses.Supervision] = {}

    @classmethod
    def configure(cls, options: Mapping[str, Any], samples: Sequence[Sample]) -> Mapping[str, Any]:
        if options["labels"]:  # A trained model keeps what it knows.
            return {**options, "start": ""}
        lexicon = load_lexicon(options["lexicon"])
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
            "labels": labels,
            "regions": regions,
            "verbs": _sorted(fact.verb for fact in facts),
            "targets": targets,
            "sighted": tuple(name for name in targets if name in (*labels, *regions)),
            "unnamed": options["tool_region"] in regions,
        }

    @functools.cached_property
    def _lexicon(self) -> Lexicon:
        return load_lexicon(self._lexicon_name)

    def prepare(self, samples: Sequence[Sample]) -> None:
        if self._start:
            self.load_state_dict(read_start(Path(self._start), self.names, self), strict=False)
        self.eyes.load()
        if masks := [sample.mask for sample in samples if sample.mask]:
            self.emphasis.copy_(losses.region_emphasis(masks, self.names.regions))
        for sample in samples:
            facts = losses.facts_of(sample, self._lexicon)
            self.heads.counts += self.names.triplets(facts).to(self.heads.counts)
            seen = {fact.instrument for fact in facts} | dict(boxes_of(sample)).keys()
            seen.update(() if sample.references else sample.instruments or ())
            for label in seen.intersection(self.names.instruments):
                self.labelled[int(bool(sample.references)), self.names.instruments.index(label)] = 1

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
        return self._losses(samples, tokens, self.heads.train(self.training)(_patches(tokens)))

    def _losses(self, samples: Sequence[Sample], tokens: Tensor, logits: Logits) -> Tensors:
        for sample, rows in zip(samples, tokens, strict=True):
            if (sample.id, sample.view) not in self._supervision:
                facts, places = losses.facts_of(sample, self._lexicon), rows[1:, -2:].detach()
                with torch.autocast("cpu", enabled=False):
                    self._supervision[sample.id, sample.view] = losses.supervision_of(
                        sample, places.float().cpu(), self.names, facts, self.labelled.cpu()
                    )
        with torch.autocast(tokens.device.type, enabled=False):
            return losses.losses(
                logits, [self._supervision[s.id, s.view] for s in samples], self.emphasis
            )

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
            some = weights @ logits.any_instrument(self.labelled[1], self._tool)
        central = Logits(*(part[own] for part in logits))
        return replace(
            self._graph(joint, central, tokens[own, 1:, -2:]),
            beliefs=None if self.training else self._beliefs(joint.detach(), some.detach()),
            appearance=tokens[own, 0, :-2].detach().float(),
            cues=self._cues(central),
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
        said = evidence_of(joint)
        grids = (
            part.detach().float().unflatten(1, self.eyes.grid).cpu().numpy()
            for part in (logits.maps.sigmoid(), logits.regions.softmax(-1), places)
        )
        scenes, evidence = [], []
        for chances, rows, maps, regions, where in zip(present.tolist(), said, *grids, strict=True):
            found = [i for i, chance in enumerate(chances) if chance >= self._threshold]
            scenes.append(scene := scene_of(maps, found, regions, self._tissues, where))
            evidence.append(rows[owners(scene, len(rows))])
        count = 1 + present.shape[1] + len(self.names.regions)
        jitter = (0.03, 0.05, 0.5) if self.training else None
        graph = homogenise(scenes, count, pad_sequence(evidence, True), jitter)
        return replace(graph, objects=list(map(self._objects, scenes)))

    def _objects(self, scene: Scene) -> list[tuple[str, Any]]:
        names = ("", *self.names.instruments, *self.names.regions)
        return [(names[i], box) for i, box in zip(scene.labels, scene.boxes, strict=True) if i]

    def _beliefs(self, joint: Tensor, some: Tensor) -> list[dict[Fact, float]]:
        tables = (table.cpu().numpy() for table in marginals(joint, self.labelled[1]))
        return [
            beliefs_of(rows, self._fact_names, chance if self._tool >= 0 else 0)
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
            portable.Seeing(self._colours, self._sights, self._tool),
            size=self._size,
            threshold=self._threshold,
            tissues=self._tissues,
            names=self._fact_names,
        )


def _sorted(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({name for name in names if name}))


def _patches(tokens: Tensor) -> Tensor:
    """Return the patches' channels, in the precision of the work at hand. [n, P, C]."""
    kind = tokens.device.type
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
    return tokens[:, 1:, :-2].to(dtype)

"""A pretrained vision-language model as a whole model. Only its adapter is stored."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from zoo.data.images import open_image
from zoo.data.sample import Track
from zoo.errors import ZooError
from zoo.files import digest
from zoo.interfaces import Answer, Batch, Model, Sample, Search, Tensors, Vocabulary
from zoo.options import Size
from zoo_plugins.vlm import adapter, generation, kernels
from zoo_plugins.vlm import base as bases
from zoo_plugins.vlm.chat import Chat, followed_by
from zoo_plugins.vlm.grounding import Witness, graph_in_words
from zoo_plugins.vlm.tower import Sight, Tower, moved, tower_output

PROMPT = "Describe this surgical image in one sentence."
RANK = 16
ROWS = 16
"""The sentences in one pass. Each step's logits are kept, for every token of a large vocabulary."""
_BASE = "base."


@dataclass(frozen=True)
class _Row:
    inputs: Tensors
    sight: Sight


class VisionLanguageModel(Model):
    default_search = Search(beam=1, min_length=0, max_length=64)

    def __init__(
        self,
        vocabulary: Vocabulary,
        *,
        base: str,
        prompt: Annotated[str, Field(max_length=10_000)] = PROMPT,
        rank: Annotated[int, Field(ge=0, le=256)] = 0,
        tiles: bool = False,
        longest_side: Size | None = None,
        dtype: Literal["fp32", "bf16"] = "fp32",
        facts_from: str = "",
    ) -> None:
        super().__init__(vocabulary)
        name, folder = bases.find(base)
        self.base, processor = bases.load(name, folder, dtype)
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = tiles
        kernels.quicken_tower(self.base)
        self._chat = Chat(processor, self.base.generation_config.eos_token_id)
        self.base.generation_config = generation.bare(self.base.generation_config, self._chat.pad)
        self._prompt, self._dtype = prompt, dtype
        if not self._chat.takes_prompts and (prompt != PROMPT or rank or facts_from or self._graph):
            raise ZooError(
                f"{name} has no chat template, so it takes no prompt and cannot be tuned here. "
                "Choose an instruction-tuned model."
            )
        if not self._chat.takes_prompts:
            generation.check_plain_captioner(self.base, self._chat, name)
        self._witness = Witness(facts_from) if facts_from else None
        key = f"{bases.identity(name, folder)}|{tiles}|{dtype}"
        self.feature = self._tower = Tower(self.base, self._chat, key, longest_side).on(self.track)
        self._view = "tiles," * tiles + f"side({longest_side})," * bool(longest_side)
        if rank:
            adapter.attach(self.base, rank)
        self.register_state_dict_post_hook(_leave_out_the_base)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_pre_hook(_keep_the_base)  # type: ignore[no-untyped-call]

    @classmethod
    def adopt(cls, source: str, folder: Path) -> Mapping[str, Any] | None:
        if cls.track != "image" or not bases.is_vision_language(folder):
            return None
        return {"base": bases.find(source)[0]}

    @classmethod
    def configure(cls, options: Mapping[str, Any], samples: Sequence[Sample]) -> Mapping[str, Any]:
        """Pin the base, and give a model that is about to learn an adapter."""
        return {**options, "base": bases.find(options["base"])[0], "rank": options["rank"] or RANK}

    def consulted(self) -> Sequence[Any]:
        return [self._witness.model] if self._witness else []

    @classmethod
    def builds_on(cls, options: Mapping[str, Any]) -> str:
        return str(options.get("base", ""))

    @classmethod
    def companions(
        cls, options: Mapping[str, Any], weights: Mapping[str, Tensor]
    ) -> dict[str, bytes]:
        own = {k.removeprefix(_BASE): value for k, value in weights.items() if adapter.MARK in k}
        return adapter.files(options["base"], options["rank"], own) if own else {}

    @property
    def _graph(self) -> bool:
        return self.track != "image"

    @property
    def signature(self) -> str:
        told = f",facts({self._witness.key[:8]})" if self._witness else ""
        return f"{self._view}prompt({digest(self._prompt)[:8]}){told}"

    def train(self, mode: bool = True) -> Self:
        """The base keeps its dropout off, so that the cached tower and SCST's draws stay true."""
        super().train(mode)
        self.base.eval()
        return self

    def in_precision(self, name: str) -> tuple[Self, str]:
        if name in ("auto", self._dtype):
            return self, self._dtype
        if name not in bases.DTYPES:
            raise ZooError(f"A vision-language model does not run in {name}. Choose bf16 or fp32.")
        # Buffers stay as they are: rotary frequencies need all their bits.
        rounded = {
            id(weight): nn.Parameter(weight.detach().to(bases.DTYPES[name]), requires_grad=False)
            for weight in self.base.parameters()
        }
        fast = copy.copy(self)
        fast._modules = self._modules | {"base": copy.deepcopy(self.base, rounded)}
        return fast, name

    def prompt_for(self, sample: Sample, facts: str = "") -> str:
        graph = sample.graph if self._graph else None
        seen = graph_in_words(graph, links=self.track == "links") if graph else ""
        return "\n".join(filter(None, (seen, facts, self._prompt)))

    def _rows(self, batch: Batch) -> list[_Row]:
        rows, samples = [], batch.samples
        told = self._witness.facts(samples, self.device) if self._witness else [""] * len(samples)
        for sample, embedded, facts in zip(samples, batch.embedded, told, strict=True):
            assert sample.image is not None
            sight, prompt = Sight.unpacked(embedded), self.prompt_for(sample, facts)
            if sight.tokens is None:
                inputs = self._chat.inputs(self._tower.fitted(open_image(sample.image)), prompt)
            else:
                inputs = self._chat.text_inputs(sight.size, prompt)
            rows.append(_Row(inputs, sight))
        return rows

    def _inputs(self, rows: Sequence[_Row], side: str) -> dict[str, Any]:
        inputs: dict[str, Any] = moved(
            self._chat.stacked([r.inputs for r in rows], side), self.base
        )
        if rows[0].sight.tokens is not None:
            sights = [row.sight for row in rows]
            inputs["mm_encoder_outputs"] = tower_output(sights, self.device, self.base.dtype)
        return inputs

    @torch.no_grad()
    def answer(
        self, batch: Batch, search: Search, count: int, generator: torch.Generator | None
    ) -> list[Answer]:
        rows, said = self._rows(batch), []
        for part in _passes(rows, generation.width(search, count)):
            asked = [row for row in rows[part] for _ in range(generation.copies(search, count))]
            inputs = self._inputs(asked, "left")
            said += generation.generate(self.base, inputs, self._chat, search, count, generator)
        return [Answer(c, appearance=r.sight.appearance) for c, r in zip(said, rows, strict=True)]

    def log_probabilities(self, batch: Batch, sentences: Sequence[Sequence[str]]) -> Tensor:
        """Only the answer's tokens count, never the prompt's."""
        if not self._chat.takes_prompts:
            raise ZooError("This model has no chat template, so it cannot score sentences.")
        owners = [r for r, texts in zip(self._rows(batch), sentences, strict=True) for _ in texts]
        answers = [self._chat.answer_tokens(text) for texts in sentences for text in texts]
        found = [
            p for part in _passes(owners, 1) for p in self._forced(owners[part], answers[part])
        ]
        return torch.unflatten(pad_sequence(found, batch_first=True), 0, (len(sentences), -1))

    def _forced(self, rows: Sequence[_Row], answers: Sequence[Sequence[int]]) -> Iterator[Tensor]:
        pairs = list(zip(rows, answers, strict=True))
        inputs = self._inputs([_Row(followed_by(r.inputs, a), r.sight) for r, a in pairs], "right")
        # Each token is predicted at the place before it. Places are counted from the right.
        length = inputs["input_ids"].shape[1]
        starts = [row.inputs["input_ids"].shape[1] - 1 - length for row in rows]
        with kernels.attention_for(inputs["input_ids"]):
            logits = self.base(**inputs, use_cache=False, logits_to_keep=-min(starts)).logits
        for own, start, answer in zip(logits, starts, answers, strict=True):
            log_p = own[start : start + len(answer)].float().log_softmax(-1)
            yield log_p.gather(1, torch.tensor(answer, device=log_p.device)[:, None])[:, 0]


class BoxesVisionLanguageModel(VisionLanguageModel):
    """Is also told the objects of the sample's scene graph."""

    track: ClassVar[Track] = "boxes"
    siblings: ClassVar[Mapping[Track, str]] = {"links": "vlm-links"}


class LinksVisionLanguageModel(VisionLanguageModel):
    """Is also told which objects act on which."""

    track: ClassVar[Track] = "links"
    siblings: ClassVar[Mapping[Track, str]] = {"boxes": "vlm-boxes"}


def _passes(rows: Sequence[_Row], each: int) -> list[slice]:
    """Pixels differ in shape from picture to picture, so rows that hold them go alone."""
    size = max(ROWS // each, 1) if all(row.sight.tokens is not None for row in rows) else 1
    return [slice(start, start + size) for start in range(0, len(rows), size)]


def _leave_out_the_base(model: nn.Module, state: Tensors, prefix: str, _: Any) -> None:
    for name in [k for k in state if k.startswith(prefix + _BASE) and adapter.MARK not in k]:
        del state[name]


def _keep_the_base(model: VisionLanguageModel, state: Tensors, prefix: str, *_: Any) -> None:
    own = model.base.state_dict(prefix=prefix + _BASE)
    state.update({name: value for name, value in own.items() if adapter.MARK not in name})

"""Our search options through transformers' `generate`, and its output as candidates."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from zoo.errors import ZooError
from zoo.interfaces import Candidate, Search
from zoo.nn import diverse_choice
from zoo_plugins.vlm.chat import Chat


def bare(settings: Any, pad: int) -> Any:
    """Keep only the special tokens of a base's generation settings: the search is ours to set."""
    kept = ("bos_token_id", "eos_token_id", "decoder_start_token_id", "forced_bos_token_id")
    return type(settings)(pad_token_id=pad, **{key: getattr(settings, key, None) for key in kept})


def check_plain_captioner(network: Any, chat: Chat, name: str) -> None:
    """Without a chat template, a model must be one that writes from a picture alone."""
    try:
        inputs = chat.inputs(Image.new("RGB", (64, 64)), "")
        inputs = {k: v.to(network.dtype) if v.is_floating_point() else v for k, v in inputs.items()}
        network.generate(**inputs, max_new_tokens=1)
    except Exception as error:
        raise ZooError(
            f"{name} needs a prompt, and has no chat template to put one in. Choose its "
            "instruction-tuned version, or add a chat_template.jinja to its folder."
        ) from error


def width(search: Search, count: int) -> int:
    """Return the number of sentences that are written at once for each sample."""
    return count if search.sample else max(search.beam, count)


def copies(search: Search, count: int) -> int:
    """Return how often each sample stands in the inputs. A beam search makes its own copies."""
    return width(search, count) if search.sample or search.diversity else 1


class _Diverse:
    """Leaves each beam of a sample the one token that diverse beam search gives it."""

    def __init__(self, beams: int, penalty: float, ends: Sequence[int]) -> None:
        self._beams, self._penalty, self._ends = beams, penalty, ends
        self._ended: Tensor | None = None

    def __call__(self, tokens: Tensor, scores: Tensor) -> Tensor:
        rows = scores.unflatten(0, (-1, self._beams))
        ended = torch.zeros_like(rows[..., 0]).bool() if self._ended is None else self._ended
        chosen = diverse_choice(rows, ended, self._penalty)
        self._ended = ended | torch.isin(chosen, chosen.new_tensor(self._ends))
        return torch.full_like(scores, -torch.inf).scatter(1, chosen.view(-1, 1), 0.0)


def _options(search: Search, count: int, chat: Chat) -> dict[str, Any]:
    options: dict[str, Any] = {"max_new_tokens": search.max_length}
    options |= {"min_new_tokens": search.min_length or None, "do_sample": False, "num_beams": 1}
    beams = width(search, count)
    if search.sample:
        drawn = {"temperature": search.temperature, "top_k": search.top_k or 0}
        return options | drawn | {"do_sample": True, "top_p": search.top_p}
    if search.diversity:
        return options | {"logits_processor": [_Diverse(beams, search.diversity, chat.ends)]}
    if beams > 1:
        kept = {"num_return_sequences": count, "length_penalty": search.length_penalty}
        return options | kept | {"num_beams": beams}
    return options


@contextmanager
def _seeded(generator: torch.Generator | None) -> Iterator[None]:
    """`generate` takes no generator."""
    with torch.random.fork_rng(range(torch.cuda.device_count()), enabled=generator is not None):
        if generator is not None:
            seed = torch.randint(2**31, (), generator=generator, device=generator.device)
            torch.manual_seed(int(seed))
        yield


def _candidates(output: Any, chat: Chat) -> Iterator[Candidate]:
    """Score each sentence by the network's own probabilities, before any penalty or temperature."""
    parents = getattr(output, "beam_indices", None)
    if parents is None:
        rows = torch.arange(len(output.sequences), device=output.sequences.device)
        parents = rows[:, None].expand(-1, len(output.logits))
    tokens = output.sequences[:, -parents.shape[1] :]
    steps = [
        logits.float().log_softmax(-1)[parents[:, step].long(), tokens[:, step]]
        for step, logits in enumerate(output.logits[: parents.shape[1]])
    ]
    for row, log_p in zip(tokens.tolist(), torch.stack(steps, 1).tolist(), strict=True):
        end = next((place for place, token in enumerate(row) if token in chat.ends), None)
        length = len(row) if end is None else end + 1
        yield Candidate(chat.decode(row[:end]), sum(log_p[:length]), length, end is None)


def generate(
    network: Any,
    inputs: dict[str, Any],
    chat: Chat,
    search: Search,
    count: int,
    generator: torch.Generator | None,
) -> list[list[Candidate]]:
    """Return up to `count` candidates for each sample, which `inputs` hold `copies` times."""
    with _seeded(generator):
        output = network.generate(
            **inputs,
            **_options(search, count, chat),
            return_dict_in_generate=True,
            output_logits=True,
        )
    found, each = list(_candidates(output, chat)), max(count, copies(search, count))
    rows = [found[start : start + each] for start in range(0, len(found), each)]
    return rows if search.sample else [_best(row, search)[:count] for row in rows]


def _best(candidates: Sequence[Candidate], search: Search) -> list[Candidate]:
    """Different tokens may spell one sentence, which then counts once."""
    if search.diversity:
        penalty = search.length_penalty
        candidates = sorted(candidates, key=lambda c: -c.log_probability / c.length**penalty)
    first: dict[str, Candidate] = {}
    for candidate in candidates:
        first.setdefault(candidate.text, candidate)
    return list(first.values())

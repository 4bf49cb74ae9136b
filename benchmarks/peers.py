"""A BART of the workload's shape, in transformers."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from workload import BEAM, CHANNELS, HEADS, HIDDEN, LAYERS, TOKENS, WIDTH, WORDS

Search = Callable[[Tensor], list[int]]
"""From regions [B, N, C] to the length of each sentence."""


class Bart(nn.Module):
    def __init__(self, attention: str = "sdpa") -> None:
        super().__init__()
        sizes = {"layers": LAYERS, "attention_heads": HEADS, "ffn_dim": HIDDEN}
        config = transformers.BartConfig(
            vocab_size=WORDS,
            d_model=WIDTH,
            max_position_embeddings=256,
            activation_function="relu",
            forced_eos_token_id=None,
            attn_implementation=attention,
            **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()},
        )
        self.project = nn.Sequential(nn.Linear(CHANNELS, WIDTH), nn.ReLU())
        self.bart = transformers.BartForConditionalGeneration(config)

    def forward(self, regions: Tensor, targets: Tensor) -> Any:
        return self.bart(inputs_embeds=self.project(regions), labels=targets, use_cache=False).loss


def attentions(precision: str) -> tuple[str, ...]:
    """Return the kernels worth timing. In bf16 a CPU's fused one can be the slower by far."""
    return ("sdpa", "eager") if precision == "bf16" else ("sdpa",)


def transformers_search(precision: str, attention: str, device: torch.device) -> Search:
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    model = Bart(attention).eval().to(device, dtype)
    if precision == "int8":
        with warnings.catch_warnings(action="ignore"):
            torch.ao.quantization.quantize_dynamic(model, {nn.Linear}, inplace=True)

    @torch.inference_mode()
    def search(regions: Tensor) -> list[int]:
        found = model.bart.generate(
            inputs_embeds=model.project(regions.to(dtype)),
            num_beams=BEAM,
            min_new_tokens=TOKENS,
            max_new_tokens=TOKENS,
        )
        return [len(row) - 1 for row in found]

    return search

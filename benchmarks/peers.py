"""A BART of the workload's shape, in transformers and, where it is installed, CTranslate2."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from workload import BEAM, CHANNELS, HEADS, HIDDEN, LAYERS, REGIONS, TOKENS, WIDTH, WORDS

Search = Callable[[Tensor], list[int]]
"""From regions [B, N, C] to the length of each sentence."""
VOCABULARY = ["<s>", "<pad>", "</s>", "<unk>", *(f"w{i}" for i in range(4, WORDS))]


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


def write_ctranslate2(model: Bart, folder: Path) -> None:
    from ctranslate2.converters.transformers import BartLoader

    model.bart.config.normalize_before = False
    spec = BartLoader().get_model_spec(model.bart)
    spec.register_source_vocabulary(VOCABULARY)
    spec.register_target_vocabulary(VOCABULARY)
    spec.validate()
    spec.optimize()
    spec.save(str(folder))


def ctranslate2_settings(device: torch.device) -> dict[str, tuple[str, int]]:
    """Return the compute types and the numbers of workers that are worth timing."""
    if device.type == "cuda":
        return {kind: (kind, 1) for kind in ("float16", "int8_float16")}
    two = {"int8, two workers": ("int8", 2)} if torch.get_num_threads() > 1 else {}
    return {"fp32": ("float32", 1), "int8": ("int8", 1), **two}


def ctranslate2_search(folder: Path, kind: str, workers: int, device: torch.device) -> Search:
    """It takes token ids only, so it is spared the projection of the regions."""
    import ctranslate2

    os.environ.setdefault("CT2_USE_EXPERIMENTAL_PACKED_GEMM", "1")
    translator = ctranslate2.Translator(
        str(folder),
        device.type,
        compute_type=kind,
        inter_threads=workers,
        intra_threads=torch.get_num_threads() // workers,
    )

    def search(regions: Tensor) -> list[int]:
        found = translator.translate_batch(
            [VOCABULARY[4 : 4 + REGIONS]] * len(regions),
            max_batch_size=-(-len(regions) // workers),
            beam_size=BEAM,
            min_decoding_length=TOKENS,
            max_decoding_length=TOKENS,
        )
        return [len(result.hypotheses[0]) for result in found]

    return search

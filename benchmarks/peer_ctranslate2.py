"""The BART of `peers` in CTranslate2."""

import os
from pathlib import Path

import ctranslate2
import torch
from ctranslate2.converters.transformers import BartLoader
from torch import Tensor

from peers import Bart, Search
from workload import BEAM, REGIONS, TOKENS, WORDS

VOCABULARY = ["<s>", "<pad>", "</s>", "<unk>", *(f"w{i}" for i in range(4, WORDS))]


def convert(model: Bart, folder: Path) -> None:
    """Write the model in CTranslate2's format."""
    model.bart.config.normalize_before = False
    spec = BartLoader().get_model_spec(model.bart)
    spec.register_source_vocabulary(VOCABULARY)
    spec.register_target_vocabulary(VOCABULARY)
    spec.validate()
    spec.optimize()
    spec.save(str(folder))


def settings(device: torch.device) -> dict[str, tuple[str, int]]:
    """Return the compute types and the numbers of workers that are worth timing."""
    if device.type == "cuda":
        return {kind: (kind, 1) for kind in ("float16", "int8_float16")}
    two = {"int8, two workers": ("int8", 2)} if torch.get_num_threads() > 1 else {}
    return {"fp32": ("float32", 1), "int8": ("int8", 1), **two}


def load(folder: Path, kind: str, workers: int, device: torch.device) -> Search:
    """It takes token ids only, so it is spared the projection of the regions."""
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

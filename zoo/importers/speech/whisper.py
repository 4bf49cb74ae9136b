"""Whisper, through transformers: up to 30 seconds of speech in, timed words out."""

import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

from zoo._util.words import words
from zoo.errors import ZooError, some, suggest, warn
from zoo.files import read_json
from zoo.hub.download import fetch
from zoo.importers.speech.sound import RATE, Samples
from zoo.model.devices import pick_device

DEFAULT = "openai/whisper-small"
EXTRA = ("transformers", "silero_vad", "onnxruntime", "sentencex")
PROMPT_TOKENS = 200
"""Whisper was trained with prompts of up to 223 tokens."""
TOKENS_A_SECOND = 12
"""More than anyone says, so a loop is cut short."""
NO_SPEECH = 0.6
"""Whisper's own threshold (Radford et al. 2022, section 4.5)."""
SURE_OF_LANGUAGE = 0.8


@dataclass(frozen=True)
class Word:
    text: str
    """With the space before it, and its punctuation."""
    end: float


@dataclass(frozen=True)
class Heard:
    encoded: Any
    mask: torch.Tensor
    seconds: float
    is_speech: bool
    language: str
    sure_of_language: bool


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, EXTRA)):
        raise ZooError("--speech needs the extra: pip install 'surgical-zoo[speech]'.")


def _is_whisper(folder: Path) -> bool:
    config = read_json(folder / "config.json")
    if not isinstance(config, dict) or config.get("model_type") != "whisper":
        return False
    # An implementation named OWNER/NAME is a kernel, which transformers would fetch and run.
    return not any("/" in str(value) for key, value in config.items() if "_implementation" in key)


def _folder(name: str) -> Path:
    if not (folder := Path(name).expanduser()).is_dir():
        if name.count("/") != 1 or name.startswith((".", "/", "~")):
            raise ZooError(f"--whisper {name}: no such folder. Give one, or a name as {DEFAULT}.")
        try:
            return fetch(name, _is_whisper)
        except ZooError as error:
            raise ZooError(
                f"Whisper cannot be had. {error} On a machine with no network, copy the files of "
                f"{DEFAULT} into a folder, and give that as --whisper."
            ) from None
    if not ((folder / "config.json").is_file() and _is_whisper(folder)):
        raise ZooError(f"{name} is not a Whisper in transformers' format, as {DEFAULT} is.")
    return folder


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers' advice is for programmers."""
    from transformers.utils import logging

    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


def _load(name: str, dtype: torch.dtype) -> tuple[Any, Any]:
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    folder = _folder(name)
    try:
        processor = WhisperProcessor.from_pretrained(folder, local_files_only=True)
        network, report = WhisperForConditionalGeneration.from_pretrained(
            folder, dtype=dtype, use_safetensors=True, output_loading_info=True
        )
    except Exception as error:  # Each missing file fails in its own way.
        reason = " ".join(str(error).split())
        raise ZooError(f"{name} cannot be loaded. Get a whole copy. {reason}") from error
    if absent := sorted(report["missing_keys"]):  # They would be random.
        raise ZooError(f"{name} lacks the weights {some(absent, 3)}. Get a whole copy.")
    if len(processor.tokenizer) < network.config.decoder_start_token_id:
        raise ZooError(f"{name} lacks its tokenizer.json. Get a whole copy.")
    if not getattr(network.generation_config, "alignment_heads", None):
        raise ZooError(
            f"{name} cannot time its words: its generation_config.json must name alignment_heads. "
            "Copy that file from the Whisper that it was made from."
        )
    return network.eval(), processor


class Whisper:
    def __init__(self, name: str, terms: Sequence[str] = (), device: str = "auto") -> None:
        self._device = pick_device(device)
        self._dtype = torch.float16 if self._device.type == "cuda" else torch.float32
        with _quiet():
            network, self._processor = _load(name, self._dtype)
        self._network, self._tokenizer = network.to(self._device), self._processor.tokenizer
        languages = getattr(network.generation_config, "lang_to_id", None) or {}
        self._languages = {token.strip("<|>"): number for token, number in languages.items()}
        self.terms = list(terms)
        while len(self._prompt()) > PROMPT_TOKENS:
            self.terms.pop()
        if left := terms[len(self.terms) :]:
            warn(f"Whisper's prompt has no room for the lexicon's {some(left, 5)}.")

    def _prompt(self) -> torch.Tensor:
        # Whisper goes on in the style of its prompt, so that has a capital and a full stop.
        text = ", ".join(self.terms)
        ids = self._tokenizer.get_prompt_ids(f"{text[:1].upper()}{text[1:]}.", return_tensors="pt")
        return torch.as_tensor(ids, device=self._device)

    def language_code(self, name: str) -> str:
        from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

        known, code = self._languages or ["en"], TO_LANGUAGE_CODE.get(name.lower(), name.lower())
        if code not in known:
            names = (name for name, code in TO_LANGUAGE_CODE.items() if code in known)
            raise ZooError(f"--language: this Whisper knows no {name!r}. {suggest(name, names)}")
        return str(code)

    def is_proper(self, word: str) -> bool:
        """Whether a word is usually written with its capital: it then takes fewer tokens so."""
        capital, small = (len(self._tokenizer.tokenize(f" {w}")) for w in (word, word.lower()))
        return capital < small

    @torch.inference_mode()
    def listen(self, sound: Samples) -> Heard:
        """Encode the sound. One step of the decoder tells if it is speech, and its language."""
        features = self._processor.feature_extractor(
            sound, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True
        )
        # Timing words switches to slow attention, which only the decoder needs.
        self._network.set_attn_implementation("sdpa")
        encoded = self._network.get_encoder()(features.input_features.to(self._device, self._dtype))
        first = torch.tensor([[self._network.config.decoder_start_token_id]], device=self._device)
        logits = (
            self._network(encoder_outputs=encoded, decoder_input_ids=first).logits[0, 0].float()
        )
        silence = logits.softmax(0)[self._network.generation_config.no_timestamps_token_id - 1]
        language, chance = "en", 1.0
        if self._languages:
            chances = logits[list(self._languages.values())].softmax(0)
            language, chance = list(self._languages)[chances.argmax()], float(chances.max())
        return Heard(
            encoded,
            features.attention_mask.to(self._device),
            len(sound) / RATE,
            float(silence) < NO_SPEECH,
            language,
            chance > SURE_OF_LANGUAGE,
        )

    @torch.inference_mode()
    def write(self, heard: Heard, language: str, *, prompted: bool) -> list[Word] | None:
        """Return the words, or None if Whisper would not stop writing."""
        prompt = self._prompt() if prompted and self.terms else None
        room = (
            self._network.config.max_target_positions - 5 - (0 if prompt is None else len(prompt))
        )
        with _quiet():
            found = self._network.generate(
                encoder_outputs=heard.encoded,
                attention_mask=heard.mask,
                prompt_ids=prompt,
                max_new_tokens=min(room, 16 + round(TOKENS_A_SECOND * heard.seconds)),
                return_token_timestamps=True,
                return_timestamps=False,
                force_unique_generate_call=True,
                **({"language": language, "task": "transcribe"} if self._languages else {}),
            )
        tokens, ends = found["sequences"][0].tolist(), found["token_timestamps"][0].tolist()
        if tokens[-1] != self._tokenizer.eos_token_id:
            return None
        first = tokens.index(self._network.config.decoder_start_token_id)
        written = self._words(list(zip(tokens, ends, strict=True))[first:])
        for place, (before, word) in enumerate(pairwise(written), 1):
            # It copies the capital that the prompt's first term was given.
            lowered = word.text.lower()
            if self.terms and language != "de" and words(lowered) == self.terms[0].split()[:1]:
                written[place] = word if before.text[-1] in ".?!" else Word(lowered, word.end)
        return written

    def _words(self, tokens: Sequence[tuple[int, float]]) -> list[Word]:
        found, pending = list[Word](), []
        for token, end in tokens:
            if token >= self._tokenizer.eos_token_id:  # The tokens for control follow it.
                continue
            pending.append(token)
            text = self._tokenizer.decode(pending, clean_up_tokenization_spaces=False)
            if text.endswith("\ufffd") and len(pending) < 4:  # A letter's bytes are not all there.
                continue
            pending, last = [], found[-1].text if found else ""
            if not last or text[0] == " " or 0 < len(words(last)) < len(words(last + text)):
                found.append(Word(text, end))
            else:  # Punctuation is timed at the end of the pause after it.
                found[-1] = Word(last + text, end if words(text) else found[-1].end)
        return found

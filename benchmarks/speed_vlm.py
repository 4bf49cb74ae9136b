"""Greedy captions of a vision-language model, by us and by transformers' `generate`.

python benchmarks/speed_vlm.py MODEL FRAME...

It counts this process's CPU time, from the opened pictures to the sentences.
"""

import sys
import time
from collections.abc import Callable, Sequence

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

import zoo
from zoo_plugins.vlm.model import PROMPT

TOKENS = 16
Pictures = Sequence[Image.Image]


def main(name: str, *frames: str) -> None:
    pictures = [Image.open(frame).convert("RGB") for frame in frames]
    model = zoo.load(name, device="cpu")
    network = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
    processor = AutoProcessor.from_pretrained(name, do_image_splitting=False, padding_side="left")
    content = [{"type": "image"}, {"type": "text", "text": PROMPT}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )

    def ours(batch: Pictures) -> list[str]:
        return [caption.guess for caption in model.caption(list(batch), max_length=TOKENS)]

    def theirs(batch: Pictures) -> list[str]:
        inputs = processor(
            images=[[p] for p in batch], text=[text] * len(batch), padding=True, return_tensors="pt"
        )
        rows = network.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)
        new = rows[:, inputs["input_ids"].shape[1] :]
        return [line.strip() for line in processor.batch_decode(new, skip_special_tokens=True)]

    sides: list[Callable[[Pictures], list[str]]] = [ours, theirs]
    for side in sides:  # The first call pays for imports and for reading the weights.
        side([pictures[0].resize((64, 64))])
    for title, batches in {"alone": [[p] for p in pictures], "batched": [pictures]}.items():
        seconds, said = [0.0, 0.0], [list[str](), list[str]()]
        for batch in batches:
            for place, side in enumerate(sides):
                began = time.process_time()
                said[place] += side(batch)
                seconds[place] += (time.process_time() - began) / len(pictures)
        print(
            f"{title}: ours {seconds[0]:.2f} s a frame, generate {seconds[1]:.2f} s, "
            f"ratio {seconds[0] / seconds[1]:.2f}, same sentences: {said[0] == said[1]}"
        )
        print(*said[0], sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

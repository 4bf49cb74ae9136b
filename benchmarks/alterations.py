"""Frames as other cameras and recorders would give them, and pictures that are not surgery."""

import io
import random
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

Alteration = Callable[[Image.Image], Image.Image]


def _round(frame: Image.Image) -> Image.Image:
    inside = Image.new("L", frame.size)
    ImageDraw.Draw(inside).circle((frame.width / 2, frame.height / 2), frame.height / 2, 255)
    return Image.composite(frame, Image.new("RGB", frame.size), inside)


def _stereo(frame: Image.Image) -> Image.Image:
    """Two eyes, 1.5% apart, squeezed into the one frame."""
    pair = Image.new("RGB", (2 * frame.width, frame.height))
    pair.paste(frame)
    pair.paste(frame.rotate(0, translate=(round(0.015 * frame.width), 0)), (frame.width, 0))
    return pair.resize(frame.size, Image.Resampling.BICUBIC)


def _stacked(frame: Image.Image) -> Image.Image:
    pair = Image.new("RGB", (frame.width, 2 * frame.height))
    pair.paste(frame)
    pair.paste(frame.rotate(0, translate=(round(0.015 * frame.width), 0)), (0, frame.height))
    return pair


def _panel(frame: Image.Image) -> Image.Image:
    """A recorder's screen, with made-up details and a still of something else, by the picture."""
    side = round(0.39 * frame.width)
    screen = Image.new("RGB", (frame.width + side + 12, frame.height + 48))
    screen.paste(frame, (side, 24))
    still = ImageOps.flip(frame).resize((side - 30, (side - 30) * frame.height // frame.width))
    screen.paste(still, (14, screen.height - still.height - 28))
    text = "ID 0000000\nName TEST\n01/01/2020\n10:41:07"
    ImageDraw.Draw(screen).text((14, 20), text, "white", ImageFont.load_default(22), spacing=14)
    return screen


def _jpeg(frame: Image.Image) -> Image.Image:
    encoded = io.BytesIO()
    frame.save(encoded, "JPEG", quality=15)
    return Image.open(encoded)


def _greener(frame: Image.Image) -> Image.Image:
    return frame.convert("RGB", (0.9, 0, 0, 0, 0, 1.15, 0, 0, 0, 0, 0.9, 0))


ALTERATIONS: dict[str, Alteration] = {
    "Side bars": lambda frame: ImageOps.expand(frame, (frame.width // 6, 0)),
    "Bars all round": lambda frame: ImageOps.expand(frame, frame.height // 4),
    "Round scope image, as high as the frame": _round,
    "4:3 crop": lambda frame: ImageOps.fit(frame, (frame.height * 4 // 3, frame.height)),
    "Side-by-side stereo": _stereo,
    "Stacked stereo": _stacked,
    "A recorder's panel, with an inset": _panel,
    "JPEG of quality 15": _jpeg,
    "Darker, by 0.6": lambda frame: ImageEnhance.Brightness(frame).enhance(0.6),
    "Greener": _greener,
}


def noise(seed: int) -> Image.Image:
    """Synthetic static, in colour or in grey, from fine to coarse."""
    width = (640, 160, 40, 12)[seed % 4]
    values = np.random.default_rng(seed).integers(0, 256, (width * 9 // 16, width, 3), np.uint8)
    picture = Image.fromarray(values).resize((640, 360), Image.Resampling.BICUBIC)
    return picture.convert("L").convert("RGB") if seed // 4 % 2 else picture


def slide(seed: int) -> Image.Image:
    """A synthetic slide, with a title, some lines and a bar chart."""
    draw = random.Random(seed)
    paper, ink = draw.choice([("white", "black"), ("#102a54", "white"), ("#7a1c1c", "#ffe9c4")])
    picture = Image.new("RGB", (640, 360), paper)
    pen = ImageDraw.Draw(picture)
    words = ["critical", "view", "safety", "results", "methods", "outcome", "patients", "review"]
    for line in range(draw.randint(2, 6)):
        text = " ".join(draw.sample(words, 3))
        pen.text((30, 25 + 52 * line), text, ink, ImageFont.load_default(24 if line else 38))
    for bar in range(draw.randint(0, 5)):
        colour = tuple(draw.randrange(256) for _ in range(3))
        pen.rectangle((420 + 40 * bar, draw.randint(120, 300), 450 + 40 * bar, 330), colour)
    return picture

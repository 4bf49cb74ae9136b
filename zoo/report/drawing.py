"""A sheet with a panel for each word, lit where the word attended."""

import math
import textwrap
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps, PngImagePlugin

from zoo import outputs
from zoo.data.graph import Box
from zoo.data.inputs import Input
from zoo.errors import ZooError
from zoo.model.captions import Caption
from zoo.model.loaded import LoadedModel
from zoo.recipe import Search
from zoo.report.attention import Attention, attend
from zoo.report.pictures import BACKGROUND
from zoo.report.totals import spoken
from zoo.report.wording import NOTICE

PANEL, GUTTER, MARGIN, COLUMNS = 300, 14, 28, 5
FINE = 2
"""Panels are drawn this much larger and reduced, since Pillow does not smooth lines."""
INK, QUIET, DIM, LIT = "#18222e", "#5a6878", (150, 163, 178), (255, 210, 63)
Weights = NDArray[np.float32]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _light(picture: Image.Image, boxes: NDArray[np.float32], strength: Weights) -> Image.Image:
    """Return a mask that is as bright in each box as its strength."""
    light = np.zeros((picture.height, picture.width), np.float32)
    corners = np.rint(boxes * (picture.size * 2)).astype(int)
    for (left, top, right, bottom), value in zip(corners, strength, strict=True):
        light[top:bottom, left:right] = light[top:bottom, left:right].clip(min=value)
    return Image.fromarray((255 * light).astype(np.uint8))


def _on_regions(picture: Image.Image, found: Attention, weights: Weights) -> Image.Image:
    light = _light(picture, found.boxes, weights / weights.max())
    light = light.filter(ImageFilter.GaussianBlur(picture.width / math.sqrt(len(weights)) / 4))
    # A tint, not brightness alone: much of an endoscope's frame is black.
    dark = Image.blend(picture, Image.new("RGB", picture.size, BACKGROUND), 0.45)
    glow = Image.blend(picture, Image.new("RGB", picture.size, LIT), 0.65)
    return Image.composite(glow, dark, light)


def _clear_of(frame: Box, taken: Sequence[Box], height: int) -> float:
    """Return the least vertical move, in whole labels, that frees a label inside the panel."""
    left, top, right, bottom = frame
    for step in (0, 1, -1, 2, -2, 3, -3, 4, -4):
        dy = step * (bottom - top + FINE)
        covers = any(
            left < x2 and x1 < right and top + dy < y2 and y1 < bottom + dy
            for x1, y1, x2, y2 in taken
        )
        if not covers and top + dy >= 0 and bottom + dy <= height:
            return dy
    return 0


def _tag(
    panel: Image.Image,
    taken: Sequence[Box],
    at: Sequence[float],
    text: str,
    colour: tuple[int, ...],
    anchor: str,
) -> Box:
    """Write on a coloured label, moved inside the panel and off the others. Return its frame."""
    pen, font, pad = ImageDraw.Draw(panel), _font(12 * FINE), 3 * FINE
    left, top, right, bottom = pen.textbbox((at[0], at[1]), text, font, anchor)
    dx = max(pad - left, 0) + min(panel.width - pad - right, 0)
    dy = max(pad - top, 0) + min(panel.height - pad - bottom, 0)
    left, top, right, bottom = left + dx - pad, top - pad, right + dx + pad, bottom + pad
    dy += _clear_of((left, top + dy, right, bottom + dy), taken, panel.height)
    frame = (left, top + dy, right, bottom + dy)
    pen.rounded_rectangle(frame, pad, colour)
    pen.text((at[0] + dx, at[1] + dy), text, INK, font, anchor)
    return frame


def _label(found: Attention, node: int) -> str:
    """Tokens have an order of their own, so a node is known by its box."""
    # A feature that ignores the boxes of tissues lets each of them fill the frame.
    unplaced = [
        label for label, box in found.objects if np.abs(found.boxes - box).max(1).min() >= 0.01
    ]
    named = [*found.objects, (" or ".join(unplaced) or "whole frame", (0.0, 0.0, 1.0, 1.0))]
    distances = [np.abs(found.boxes[node] - box).max() for _, box in named]
    return spoken(named[int(np.argmin(distances))][0]) if min(distances) < 0.01 else ""


def _on_graph(picture: Image.Image, found: Attention, weights: Weights) -> Image.Image:
    """Draw objects as boxes and relations as lines, the most attended last and brightest."""
    links, strength = found.links or {}, weights / weights.max()
    panel = Image.blend(picture, Image.new("RGB", picture.size, BACKGROUND), 0.6)
    pen, boxes = ImageDraw.Draw(panel, "RGBA"), found.boxes * (panel.size * 2)
    centres, tags = (boxes[:, :2] + boxes[:, 2:]) / 2, []
    for node in np.argsort(weights, kind="stable").tolist():
        lit = float(strength[node])
        colour = tuple(round(a + lit * (b - a)) for a, b in zip(DIM, LIT, strict=True))
        width, share = round(FINE * (1 + 3 * lit)), f"{weights[node]:.0%}"
        if node in links:
            ends = centres[links[node]]
            pen.line(ends.flatten().tolist(), colour, width)
            for end in ends.tolist():
                pen.circle(end, width + FINE, colour)
            tag = (ends.mean(0).tolist(), f"link {share}", colour, "mm")
        else:
            pen.rectangle(boxes[node].tolist(), (*LIT, round(45 * lit)), colour, width)
            corner = (boxes[node, :2] + 3 * FINE).tolist()
            tag = (corner, f"{_label(found, node)} {share}".strip(), colour, "lt")
        if lit >= 0.3:
            tags.append(tag)
    taken: list[Box] = []
    for tag in reversed(tags[-3:]):
        taken.append(_tag(panel, taken, *tag))
    return panel


def _doubt(caption: Caption) -> str:
    if caption.supported == caption.guess:
        return ""
    if not caption.supported:
        return "This is its best guess, and it does not stand by it."
    return f"This is its best guess. What it stands by: {caption.supported}."


def panels(found: Attention) -> list[Image.Image]:
    """Return a picture for each word, FINE times the size at which it is to be seen."""
    picture = ImageOps.contain(found.picture, (PANEL * FINE, PANEL * FINE))
    paint = _on_regions if found.links is None else _on_graph
    return [paint(picture, found, weights) for weights in found.weights]


def draw(found: Attention, model: str, caveats: Sequence[str] = ()) -> Image.Image:
    pictures = [panel.reduce(FINE) for panel in panels(found)]
    rows = max(math.ceil(len(found.words) / COLUMNS), 1)
    columns = max(math.ceil(len(found.words) / rows), 3)
    width = 2 * MARGIN + columns * (PANEL + GUTTER) - GUTTER
    title = textwrap.wrap(found.caption.guess, (width - 2 * MARGIN) // 14)
    key = "Yellow regions" if found.links is None else "Brighter objects and links"
    notes = [
        f"{model}, confidence {found.caption.confidence:.3f}. {key} had more of the word's "
        "attention. Attention shows where a model looked, not why it chose a word.",
        " ".join([_doubt(found.caption), NOTICE, *caveats]).strip(),
    ]
    lines = [line for note in notes for line in textwrap.wrap(note, (width - 2 * MARGIN) // 8)]
    top = MARGIN + 34 * len(title) + 12
    row_height = max((picture.height for picture in pictures), default=0) + 44
    foot = top + rows * row_height + 4

    sheet = Image.new("RGB", (width, foot + 22 * len(lines) + MARGIN - 6), "white")
    pen = ImageDraw.Draw(sheet)
    for index, line in enumerate(title):
        pen.text((MARGIN, MARGIN + 34 * index), line, INK, _font(26))
    for index, (word, picture) in enumerate(zip(found.words, pictures, strict=True)):
        row, column = divmod(index, columns)
        x, y = MARGIN + column * (PANEL + GUTTER), top + row * row_height
        pen.text((x, y + 4), word, INK, _font(19))
        sheet.paste(picture, (x, y + 30))
    for index, line in enumerate(lines):
        pen.text((MARGIN, foot + 22 * index), line, QUIET, _font(15))
    return sheet


def explain(
    model: LoadedModel, source: Input, out: Path, search: Search, seed: int | None = None
) -> Caption:
    """Caption one input, and write its sheet as a PNG."""
    if out.suffix.lower() != ".png":
        raise ZooError(f"{out}: --explain writes a PNG. Give a name that ends in .png.")
    with outputs.file(out, "explanation") as staged:
        found, about = attend(model, source, search, seed), model.config.about
        info = PngImagePlugin.PngInfo()
        info.add_text("Disclaimer", NOTICE)
        draw(found, about.name, about.caveats).save(staged, "PNG", pnginfo=info)
    return found.caption

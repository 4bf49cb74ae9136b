"""Runs every command of the guide, on synthetic videos and with a tiny, untrained backbone."""

import json
import re
import shlex
from pathlib import Path

import av
import numpy as np
from PIL import Image

from zoo import limits
from zoo.data.graph import parse_graph
from zoo.importers.columns import COLUMNS
from zoo.importers.datasets import load_data

DOCS = Path(__file__).parents[1] / "docs"
GUIDE, FORMATS = ((DOCS / name).read_text("utf-8") for name in ("own-data.md", "formats.md"))
TINY = (
    "feature.backbone=test_resnet feature.pretrained=false feature.size=32 "
    "xe.epochs=1 scst.epochs=0 validation.refit=false text.max_words=8"
)
QUICK = {
    "train": [part for setting in TINY.split() for part in ("--set", setting)],
    "evaluate": ["--metrics", "bleu,cider_d"],
}
VOC = (
    "<annotation><object><name>{}</name><bndbox><xmin>2</xmin><ymin>2</ymin><xmax>30</xmax>"
    "<ymax>20</ymax></bndbox></object></annotation>"
)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8")


def lay_out_the_readers_files():
    random = np.random.default_rng(0)
    for name, text in re.findall(r"```csv (\S+)\n(.*?)```", GUIDE, re.DOTALL):
        write(name, text)
    Path("videos").mkdir()
    for case in ("case1", "case2", "case3", "case4"):
        write(f"subtitles/{case}.srt", "1\n00:00:00,000 --> 00:00:04,000\nThe hook is idle.\n")
        write(f"drawn/{case}_00001000.xml", VOC.format("hook"))
        Path(f"frames/{case}").mkdir(parents=True)
        with av.open(f"videos/{case}.mp4", "w") as container:
            stream = container.add_stream("libx264", 1, width=64, height=48)
            for second in range(6):
                image = Image.fromarray(random.integers(40, 255, (48, 64, 3), np.uint8))
                image.save(f"frames/{case}/{second:06d}.png")
                container.mux(stream.encode(av.VideoFrame.from_image(image)))
                write(
                    f"boxes/{case}/{second:06d}.xml",
                    VOC.format(["hook", "gallbladder"][second % 2]),
                )
            container.mux(stream.encode())


def test_every_command_of_the_guide_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out_the_readers_files()
    printed = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).splitlines():
        _, *arguments = shlex.split(line)
        result = cli(*arguments, *QUICK.get(arguments[0], ()))
        assert result.status == 0, f"{line}\n{result.err}"
        printed[arguments[0]] = result.out
    assert "cider_d" in printed["evaluate"]
    assert len(printed["caption"].splitlines()) == 6
    assert json.loads(printed["data"])["ok"]
    frames = {"data": 21, "from-subtitles": 8, "from-frames": 6, "from-numbers": 21, "drawn-on": 21}
    for folder, count in frames.items():
        assert sum(map(len, load_data(folder).splits.values())) == count


def test_the_headers_that_the_guide_lists_are_found():
    for column, headers in COLUMNS.items():
        cell = re.search(rf"^\| `{column}` \| (.*?) \|", GUIDE, re.MULTILINE)[1]
        listed = re.split(", |; else ", cell.removesuffix("; offset, beside onset"))
        assert listed[0] == headers[0]
        assert {header.replace(" ", "_") for header in listed} <= set(headers)


def test_the_reference_states_each_limit_and_a_valid_graph():
    for name in ("PIXELS", "OBJECTS", "RELATIONS", "SENTENCE_WORDS", "BEAM", "NESTING", "ROWS"):
        assert f"| {getattr(limits, name):,} |" in FORMATS
    for size in (limits.TEXT_FILE_BYTES, limits.SMALL_FILE_BYTES, limits.EXPORT_XML_BYTES):
        assert f"| {size >> 20} MB |" in FORMATS
    example = re.search(r"```json\n(.*?)```", FORMATS, re.DOTALL)[1]
    assert len(parse_graph(json.loads(example), "example").objects) == 2

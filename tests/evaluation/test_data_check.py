import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from zoo.data import duplicates

MANIFEST = f"""id,caption,image,graph,group,split
0,The hook cuts.,0.png,,v1,train
1,the hook cuts,1.png,,v1,train
2,{"long " * 41},2.png,,v2,train
3,The hook cuts,3.png,,v3,test
4,the hook rests,4.png,,v3,test
"""


@pytest.fixture
def folder(tmp_path):
    for n in range(5):
        coarse = np.random.default_rng(n).integers(0, 255, (4, 4, 3), np.uint8)
        Image.fromarray(coarse).resize((64, 64)).save(tmp_path / f"{n}.png")
    (tmp_path / "manifest.csv").write_text(MANIFEST)
    return tmp_path


def test_the_figures_are_those_counted_by_hand_and_need_no_torch(folder):
    program = (
        "import sys; sys.modules['torch'] = None; from zoo.cli import main; main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", program, "data", "check", folder, "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (report["ok"], report["problems"]) == (True, [])
    assert report["splits"]["train"]["truncated"] == 1 / 3
    assert report["splits"]["test"] == {
        "samples": 2,
        "groups": 1,
        "captions": 2,
        "unknown_words": 1 / 6,
        "truncated": 0,
        "seen_in_training": 1 / 2,
    }
    assert report["blind_floor"]["sentence"] == "the hook cuts"
    assert report["blind_floor"]["scores"]["bleu_1"] == pytest.approx(5 / 6)


def test_every_problem_is_listed_at_once(cli, folder):
    Image.open(folder / "1.png").resize((128, 96)).save(folder / "copy.jpg", quality=90)
    (folder / "cut.png").write_bytes((folder / "1.png").read_bytes()[:99])
    graph = {"width": 9, "height": 9, "objects": [{"label": "hook", "box": [5, 1, 2, 3]}]}
    (folder / "bad.json").write_text(json.dumps(graph))
    rows = {
        "5,x,gone.png,,v3,test": "missing",
        "6,x,cut.png,,v3,test": "unreadable",
        "0,x,1.png,,v1,train": "id",
        "7,x,,bad.json,v3,test": "graph",
        "8,,3.png,,v3,test": "caption",
        "9,x,4.png,,v2,test": "leak",
        "[red]10,x,copy.jpg,,v3,test": "duplicate",
    }
    (folder / "manifest.csv").write_text(MANIFEST + "\n".join(rows))
    result = cli("data", "check", folder, "--json")
    found = [(problem["row"], problem["kind"]) for problem in json.loads(result.out)["problems"]]
    assert (result.status, found) == (1, list(enumerate(rows.values(), 7)))
    shown = cli("data", "check", folder).out
    assert "row 13: [red]10 (test) is nearly the same picture as 1 (train, row 3)" in shown
    assert "Errors: 6. Warnings: 1." in shown


def test_an_unreadable_table_is_a_problem_in_json_too(cli, folder):
    (folder / "manifest.csv").write_text("id,note\n1,a")
    result = cli("data", "check", folder, "--json")
    assert (result.status, json.loads(result.out)["problems"][0]["kind"]) == (1, "table")


def test_twins_are_found_across_blocks(monkeypatch):
    monkeypatch.setattr(duplicates, "BLOCK", 3)
    marks = [np.random.default_rng(n).bytes(duplicates.PICTURE_BYTES) for n in range(12)]
    assert duplicates.twins(marks[7:][::-1], b"".join(marks[:9])) == [None, None, None, 8, 7]


def test_blank_frames_are_counted_and_are_no_twins(cli, folder):
    for name in ("0.png", "4.png"):
        Image.new("RGB", (64, 64)).save(folder / name)
    (problem,) = json.loads(cli("data", "check", folder, "--json").out)["problems"]
    assert problem["message"].startswith("2 captioned frames are blank: 0, 4.")

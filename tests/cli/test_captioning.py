import json

import pytest
from PIL import Image

import zoo
from support import SCENE


@pytest.fixture
def scenes(tmp_path):
    folder = tmp_path / "scenes"
    folder.mkdir()
    for name in ("s1", "s10"):
        (folder / f"{name}.json").write_text(json.dumps(SCENE))
    (folder / "s2.json").write_text('{"width": 1}')
    return folder


def test_one_input_prints_its_sentence_alone(cli, tiny_run, scenes):
    result = cli("caption", tiny_run, scenes / "s1.json")
    assert (result.status, result.out) == (0, zoo.load(tiny_run).caption(SCENE).text + "\n")


def test_a_bad_file_is_named_and_the_rest_go_on(cli, tiny_run, scenes):
    result = cli("caption", tiny_run, scenes, "--json")
    lines = [json.loads(line) for line in result.out.splitlines()]
    assert [line["id"] for line in lines] == [str(scenes / "s1.json"), str(scenes / "s10.json")]
    assert list(lines[0])[:5] == ["id", "text", "status", "confidence", "truncated"]
    assert result.status == 1
    assert "s2.json" in result.err
    assert "1 of 3" in result.err


def test_no_input_is_a_mistake(cli, tiny_run):
    result = cli("caption", tiny_run)
    assert (result.status, "--example" in result.err) == (1, True)


@pytest.mark.parametrize("options", [(), ("--temperature", 2, "--seed", 1)])
def test_explain_draws_the_sentence_that_is_printed(cli, tiny_run, scenes, tmp_path, options):
    command = ("caption", tiny_run, scenes / "s1.json", "--json", *options)
    for _ in range(2):  # An earlier sheet may be replaced.
        result = cli(*command, "--explain", tmp_path / "why.png")
        assert (result.status, result.out) == (0, cli(*command).out)
    with Image.open(tmp_path / "why.png") as sheet:
        assert "Not for clinical use" in sheet.info["Disclaimer"]


def test_explain_refuses_many_inputs_and_other_peoples_files(cli, tiny_run, scenes, tmp_path):
    frame = tmp_path / "frame.png"
    Image.new("RGB", (4, 4)).save(frame)
    before = frame.read_bytes()
    for source, out, message in [
        (scenes, tmp_path / "why.png", "one input"),
        (scenes / "s1.json", frame, "Choose another name"),
        (scenes / "s1.json", tmp_path / "why.jpg", "ends in .png"),
    ]:
        result = cli("caption", tiny_run, source, "--explain", out)
        assert (result.status, message in result.err) == (1, True)
    assert frame.read_bytes() == before

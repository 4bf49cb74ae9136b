import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import SCENE
from zoo import ZooError, limits
from zoo.data.graph import as_json, parse_graph, read_graph


def scene(*boxes, **more):
    objects = [{"label": "Bipolar Forceps", "box": box} for box in boxes]
    return {"width": 100, "height": 50, "objects": objects} | more


@given(st.floats(-99, 90), st.floats(-99, 40), st.floats(95, 999), st.floats(45, 999))
def test_a_box_is_clipped_to_the_frame_and_survives_saving(xmin, ymin, xmax, ymax):
    graph = parse_graph(scene([xmin, ymin, xmax, ymax]), "a")
    clipped = (max(xmin, 0) / 100, max(ymin, 0) / 50, min(xmax, 100) / 100, min(ymax, 50) / 50)
    assert graph.unit_boxes() == [clipped]
    assert parse_graph(json.loads(as_json(graph)), "a") == graph


def test_a_graph_as_typed_on_windows(tmp_path):
    typed = {"Width": "100", "Height": 50, "Image": "frames\\a.png"}
    typed["Objects"] = [{"Label": " Bipolar-Forceps", "Box": [1, 2, 3, 4], "Kind": "Instrument"}]
    (tmp_path / "a.json").write_text(json.dumps(typed), "utf-16")
    graph = read_graph(tmp_path / "a.json")
    assert (graph.objects[0].label, graph.image) == ("bipolar_forceps", tmp_path / "frames/a.png")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (scene([1, 1, 9, 9], [9, 1, 1, 9]), r"objects\[1\].*xmin < xmax and ymin < ymax\.$"),
        (scene([1, math.nan, 9, 9]), r"objects\[0\].*finite.*ymax\.$"),
        (scene([1, 1, 9]), "four numbers"),
        (scene([200, 1, 209, 9]), "wholly outside"),
        (scene([0.1, 0.1, 0.9, 0.9]), "fractions"),
        (scene([1, 1, 9, 9], relations=[{"subject": 0, "object": 1}]), r"relations\[0\]"),
        (scene([1, 1, 9, 9], relation=[]), "relation: no such key"),
        (scene([1, 1, 9, 9], format_version=2), "newer"),
        (scene(*[[1, 1, 9, 9]] * (limits.OBJECTS + 1)), "limit of 256"),
        ([], "expected keys and values"),
    ],
)
def test_a_bad_graph_is_refused_by_place(document, message):
    with pytest.raises(ZooError, match=f"^a.json: .*{message}"):
        parse_graph(document, "a.json")


def test_in_a_folder_bad_inputs_are_reported_and_the_others_captioned(cli, tiny_run, tmp_path):
    for name, label in (("1", "Prograsp Forceps"), ("2", "spoon"), ("10", "prograsp_forceps")):
        (tmp_path / f"{name}.json").write_text(json.dumps(SCENE).replace("prograsp_forceps", label))
    (tmp_path / "3.json").write_text("{")
    result = cli("caption", tiny_run, tmp_path, "--json")
    first, second = map(json.loads, result.out.splitlines())
    assert (result.status, first["text"]) == (1, second["text"])
    assert second["id"].endswith("10.json")
    for part in ("unknown label 'spoon'", "kidney", "3.json: not valid JSON"):
        assert part in result.err


def test_a_bare_image_given_to_a_graph_model_shows_the_format(cli, tiny_run, tmp_path):
    (tmp_path / "a.png").touch()
    result = cli("caption", tiny_run, tmp_path / "a.png")
    assert result.status == 1
    assert '"objects": [' in result.err
    assert "image model" in result.err

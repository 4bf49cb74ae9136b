"""What `run.py` does in its own way, held to the library's results."""

import copy
import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

import zoo
from support import SCENE
from zoo.data.graph import read_graph
from zoo.data.inputs import list_inputs
from zoo.export.runtime import inputs
from zoo.export.runtime.search import beam_search
from zoo.model.search import search
from zoo.recipe import Search
from zoo.text import PAD
from zoo_plugins.features.surgical_scene.reader import components


@settings(max_examples=80)
@given(
    seed=st.integers(0, 999),
    words=st.integers(5, 9),
    keep=st.integers(1, 4),
    options=st.fixed_dictionaries(
        {
            "beam": st.integers(1, 6),
            "length_penalty": st.sampled_from([0, 0.7, 2]),
            "min_length": st.integers(0, 3),
            "max_length": st.integers(1, 6),
        }
    ),
)
def test_the_search_finds_what_the_library_finds(seed, words, keep, options):
    draw = torch.Generator().manual_seed(seed)
    table, context = (
        torch.randn(words, words, generator=draw),
        torch.randn(3, 1, words, generator=draw),
    )

    def decoder(tokens, context, state):
        h = (state["h"].roll(1, -1) + table[tokens[..., 0]] + context["c"]).tanh()
        return 2 * h[:, :, None], {"h": h}

    def step(tokens, context, state):
        tensors = ({k: torch.from_numpy(v) for k, v in part.items()} for part in (context, state))
        logits, after = decoder(torch.from_numpy(tokens)[..., None], *tensors)
        return logits[:, :, 0].numpy(), {"h": after["h"].numpy()}

    wanted = search(decoder, {"c": context}, {"h": context}, Search(**options), count=keep)
    found = beam_search(step, {"c": context.numpy()}, {"h": context.numpy()}, keep=keep, **options)
    for ours, tokens, scores in zip(found, wanted.tokens, wanted.log_probability, strict=True):
        real = scores.isfinite()
        assert [ids for ids, _ in ours] == [row[row != PAD].tolist() for row in tokens[real]]
        assert [score for _, score in ours] == pytest.approx(scores[real].tolist(), abs=1e-4)


PLACES = [("width",), ("objects",), ("relations",), ("image",), ("format_version",), ("extra",)]
PLACES += [("objects", 0), *(("objects", 1, key) for key in ("label", "box", "kind", "LABEL"))]
PLACES += [("objects", 0, "box", 2), ("relations", 0, "subject")]
VALUES = [None, 0, 1, 1.0, 1.5, -1, 2, 700, "1", " 950 ", "", "Tissue ", "a\\b-c D", True, "nan"]
VALUES += [[], {}, [0, 0, 1, 1], [0, 0, 9], [2000, 0, 3000, 9], "1234", float("inf")]


def test_a_scene_graph_is_read_or_refused_as_in_the_library(tmp_path):
    def outcome(read):
        try:
            graph = read(file)
        except zoo.ZooError as error:
            return str(error).startswith(str(file))
        objects = [(found.label, found.box, found.kind) for found in graph.objects]
        links = graph.relations and [(link.subject, link.object) for link in graph.relations]
        return objects, graph.unit_boxes(), links is None, links or [], graph.image

    file, refused = tmp_path / "scene.json", 0
    for *parents, key in PLACES:
        for value in VALUES:
            place = document = copy.deepcopy(SCENE) | {"relations": [{"subject": 1, "object": 0}]}
            for parent in parents:
                place = place[parent]
            place[key] = value
            file.write_text(json.dumps(document))
            assert outcome(inputs.read_graph) == outcome(read_graph), document
            refused += outcome(read_graph) is True
    assert 100 < refused < len(PLACES) * len(VALUES) - 20


@given(arrays(bool, (6, 7), elements=st.sampled_from([False, False, True]), fill=st.nothing()))
def test_connected_components_are_those_of_scipy(inside):
    numbered, count = ndimage.label(inside, around := np.ones((3, 3)))
    for number, (found, dilated) in zip(range(1, count + 1), components(inside), strict=True):
        assert np.array_equal(found, numbered == number)
        assert np.array_equal(dilated, ndimage.binary_dilation(found, around))


@pytest.mark.parametrize("suffix", [".json", ".png", ".npy"])
def test_a_folder_is_listed_as_in_the_library(tmp_path, suffix):
    for name in ("f10.png", "F2.PNG", "f2.json", "1.json", ".hidden.png", "notes.txt"):
        (tmp_path / name).touch()
    (tmp_path / "inner.png").mkdir()
    paths, suffixes = [tmp_path / "absent", tmp_path], frozenset({suffix})
    assert inputs.list_inputs(paths, suffixes) == list_inputs(paths, suffixes)

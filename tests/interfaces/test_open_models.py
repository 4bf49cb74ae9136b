"""Whole models, neighbours and named losses, each through every product with no help from it."""

import json

import pytest
import torch

import zoo
from interfaces.strangers import FRAMES, LEFT, RIGHT, Motion, recipe
from zoo.recipe import Recipe


def train(document, clips, out, **options):
    return zoo.train(Recipe.model_validate(document), data=clips, out=out, device="cpu", **options)


def share_right(model, clips):
    said = zoo.evaluate(model, data=clips, metrics="bleu").predictions
    return sum(said[s.id] == s.references[0] for s in clips.split("test")) / len(said)


def benchmarked(document, clips, out):
    results = zoo.benchmark(
        [Recipe.model_validate(document)], data=[clips], out=out, seeds=1, metrics="bleu"
    )
    assert not results.failed
    return results.tables[0]


def clip_folder(clips, place):
    return clips.split("test")[place * FRAMES].image.parent


@pytest.fixture(scope="module")
def moving(clips, tmp_path_factory):
    return train(recipe("moving", feature="motion"), clips, tmp_path_factory.mktemp("moving"))


def test_neighbours_solve_what_no_single_frame_can(moving, clips, tmp_path):
    assert share_right(moving, clips) == 1
    alone = train(recipe("still", feature="motion"), clips, tmp_path, overrides=["feature.reach=0"])
    assert share_right(alone, clips) == 0.5


@pytest.mark.parametrize("batch_size", [2, 3, 32])
def test_evaluation_streams_and_reports_see_the_same_neighbours(moving, clips, batch_size):
    samples = clips.split("test")[FRAMES : 2 * FRAMES]
    Motion.embeddings = 0
    streamed = list(moving.stream([s.image for s in samples], fps=1, batch_size=batch_size))
    assert Motion.embeddings == FRAMES
    assert {caption.text for caption in streamed} == {LEFT}
    report = moving.report(clip_folder(clips, 1), fps=1, window=0, batch_size=batch_size)
    assert Motion.embeddings == 2 * FRAMES
    assert [segment.text for segment in report.segments] == [LEFT]
    mean = sum(caption.confidence for caption in streamed) / FRAMES
    assert report.segments[0].confidence == pytest.approx(mean, abs=1e-2)


def test_a_list_is_of_unrelated_pictures(moving, clips):
    samples = clips.split("test")[: 2 * FRAMES]
    assert len({caption.text for caption in moving.caption(samples)}) == 1


def test_a_live_stream_answers_each_frame_before_it_takes_the_next(moving, clips):
    taken = []

    def camera():
        for sample in clips.split("test")[:FRAMES]:
            taken.append(sample)
            yield sample.image

    for count, caption in enumerate(moving.stream(camera(), fps=1, batch_size=1), 1):
        assert len(taken) == count
        assert count == 1 or caption.text == RIGHT


def test_a_whole_model_learns_by_cross_entropy_and_then_by_reward(clips, tmp_path):
    xe = {"objective": "xe", "epochs": 2, "lr": 0.03, "batch_size": 12}
    scst = {"objective": "scst", "epochs": 1, "lr": 0.01, "reward": "bleu", "keep": "last"}
    model = train(recipe("whole", xe, scst, model="direction"), clips, tmp_path)
    after_xe = zoo.load(tmp_path / "phases/1-xe")
    assert model.network.sharpness > after_xe.network.sharpness > 0
    assert share_right(model, clips) == 1
    assert [
        s.text for s in model.report(clip_folder(clips, 0), fps=1, min_confidence=0).segments
    ] == [RIGHT]
    frame = clips.split("test")[0].image
    assert {caption.text for caption in model.candidates(frame, n=5)} == {LEFT, RIGHT}
    assert torch.tensor(model.score(frame, [LEFT, RIGHT])).exp().sum() == pytest.approx(1)


def test_a_model_without_weights_loads_by_its_name(clips, tmp_path):
    model = zoo.load("stubborn")
    assert share_right(model, clips) == 0.5
    assert [segment.text for segment in model.report(clip_folder(clips, 0), fps=1).segments] == [
        LEFT
    ]
    model.save(tmp_path / "copy")
    assert zoo.load(tmp_path / "copy")(clips.split("test")[0].image).text == LEFT
    with pytest.raises(zoo.ZooError, match="neither be trained nor score"):
        model.score(clips.split("test")[0].image, [LEFT])
    with pytest.raises(zoo.ZooError, match="has no weights yet"):
        zoo.load("direction")
    found = zoo.benchmark(
        ["stubborn"], data=[clips], out=tmp_path / "board", pretrained=True, metrics="cider_d"
    )
    assert "stubborn" in [row.name for row in found.tables[0].rows]


@pytest.mark.parametrize(
    "parts",
    [{"model": "direction"}, {"feature": "motion"}, {"feature": "locating", "encoder": "counting"}],
)
def test_each_takes_a_row_of_the_leaderboard(parts, clips, tmp_path):
    table = benchmarked(recipe("stranger", **parts), clips, tmp_path)
    row = next(row for row in table.rows if row.name == "stranger")
    right = [row.predictions[0][s.id] == s.references[0] for s in clips.split("test")]
    assert all(right) == ("encoder" not in parts)


def test_named_losses_are_weighted_and_logged(clips, tmp_path):
    phase = {"objective": "xe", "epochs": 4, "lr": 0.03, "keep": "last", "losses": {"place": 0}}
    model = train(recipe("extra", phase, feature="locating", encoder="counting"), clips, tmp_path)
    first, *_, last = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    assert last["loss_length"] < first["loss_length"] / 2
    assert last["loss_place"] == pytest.approx(first["loss_place"])
    assert share_right(model, clips) < 1
    assert model.report(clip_folder(clips, 0), fps=1).frames == FRAMES


def test_a_mistyped_loss_is_named(clips, tmp_path):
    phase = {"objective": "xe", "epochs": 1, "losses": {"plaice": 2}}
    with pytest.raises(zoo.ZooError, match=r"'plaice'.*Did you mean place"):
        train(recipe("typo", phase, feature="locating"), clips, tmp_path)

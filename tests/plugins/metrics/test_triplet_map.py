"""Triplet mAP against ivtmetrics, on a synthetic look-alike of CholecT50's full release."""

import json
import shutil

import ivtmetrics
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import zoo
from cholect50 import write_release
from support import small_demo
from zoo import registry
from zoo.data.sample import Data, Sample
from zoo.evaluation.calibrate import calibrate
from zoo.evaluation.lexicon import Fact, load_lexicon
from zoo.interfaces import Answer, Candidate, Model
from zoo_plugins.metrics.triplet_map import ACTIVE, COMPONENTS, TripletMAP, chances_of

TESTED = (6, 10, 14, 32, 42, 51, 73, 74, 80, 111)
THEIRS = dict(zip(COMPONENTS, ("i", "v", "t", "iv", "it", "ivt"), strict=True))


def hundred_triplets():
    """Put the lexicon's words, in an order that does not matter, on ivtmetrics' table."""
    words = load_lexicon("cholecystectomy").file
    tables = [*words.instruments], [*words.verbs, "null_verb"], [*words.targets, "null_target"]
    rows = ivtmetrics.Disentangle().bank[:, 1:4]
    return [tuple(table[i] for table, i in zip(tables, row, strict=True)) for row in rows]


def beliefs_with(triplets, chances):
    """Return beliefs in which each idle instrument has the given chance too."""
    beliefs = {Fact(*triplet): p for triplet, p in zip(triplets[:94], chances[:94], strict=True)}
    for (instrument, _, _), idle in zip(triplets[94:], chances[94:], strict=True):
        beliefs |= {Fact(instrument): 1.0, Fact(instrument, "grasp"): 1 - idle}
    return beliefs | {Fact("clipper", "pack", "gut"): 0.99}  # No class, so it must not count.


def skipping_absent_classes(true, chances, average):
    """What ivtmetrics expects of scikit-learn, whose later versions give such a class 0."""
    found, present = np.full(true.shape[1], np.nan), true.any(0)
    found[present] = average_precision_score(true[:, present], chances[:, present], average=average)
    return found


def test_zoo_evaluate_equals_ivtmetrics(tmp_path, monkeypatch, cli):
    triplets, draw = hundred_triplets(), np.random.default_rng(0)
    truth = write_release(tmp_path, triplets, lambda video: 14 if video in TESTED else 1)
    true = {key: np.isin(range(100), numbers).astype(int) for key, numbers in truth.items()}
    # In sixteenths, so that there are ties, and 1 - (1 - p) is exact.
    chances = {key: (draw.integers(0, 12, 100) + 4 * row) / 16 for key, row in true.items()}

    class Guesser(Model):
        ready = True

        def answer(self, batch, search, count, generator):
            said = [Candidate("the hook is idle")]
            return [
                Answer(said, beliefs=beliefs_with(triplets, chances[s.id])) for s in batch.samples
            ]

    monkeypatch.setattr(registry, "_scripted", {})
    monkeypatch.setattr(ivtmetrics.recognition, "average_precision_score", skipping_absent_classes)
    zoo.register("whole-model", "guesser", Guesser)
    done = cli("evaluate", "guesser", "--data", tmp_path, "--metrics", "triplet_map", "--json")
    ours = json.loads(done.out)

    theirs = ivtmetrics.Recognition(100)
    for video in TESTED:
        keys = [key for key in truth if key.startswith(f"VID{video:02d}/")]
        theirs.update(np.array([true[k] for k in keys]), np.array([chances[k] for k in keys]))
        theirs.video_end()
    expected = {name: theirs.compute_video_AP(part)["mAP"] for name, part in THEIRS.items()}
    expected[ACTIVE] = theirs.compute_video_AP("ivt", ignore_null=True)["mAP"]
    assert ours["scores"] == pytest.approx(expected, abs=1e-6, rel=0)
    assert len({round(value, 4) for value in expected.values()}) == 7
    assert (ours["count"], ours["unavailable"]) == (140, {})
    assert ours["signature"].startswith("data:cholect50@official/test|")
    assert ",100-classes|" in ours["signature"]


def test_an_instrument_in_view_is_idle_only_if_it_does_nothing():
    hook, cutting, dissecting = Fact("hook"), Fact("hook", "cut"), Fact("hook", "dissect")
    whole = Fact("hook", "cut", "liver")
    beliefs = {hook: 0.8, cutting: 0.4, dissecting: 0.2, whole: 0.1}
    found = chances_of([hook, cutting, whole, Fact("grasper")], beliefs)
    assert found == pytest.approx([0.8 * 0.5 * 0.75, 0.4 * 0.75, 0.1, 0])


def test_samples_without_a_video_are_ranked_together():
    texts = ("the hook is idle", "no instrument is visible", "the hook is idle")
    samples, metric = [Sample(str(i), (text,)) for i, text in enumerate(texts)], TripletMAP()
    metric.prepare(Data("three", {"test": samples}))
    rows = [metric.row({Fact("hook"): p}, s) for p, s in zip((0.9, 0.5, 0.1), samples, strict=True)]
    assert metric.summarise(np.stack(rows)) == pytest.approx(dict.fromkeys(COMPONENTS, 5 / 6))


def test_a_model_gets_the_scores_by_default_once_its_facts_are_calibrated(
    tiny_run, tmp_path, monkeypatch
):
    monkeypatch.setenv("ZOO_JAVA", str(tmp_path / "absent"))  # METEOR starts slowly.
    model, data = zoo.load(shutil.copytree(tiny_run, tmp_path / "run")), small_demo(every=1)
    assert "triplet_map" not in zoo.evaluate(model, data=data).to_json()["scores"]
    named = zoo.evaluate(model, data=data, metrics="bleu,triplet_map")
    assert "zoo calibrate" in named.unavailable["verb_map"]
    calibrate(model, data)
    scores = zoo.evaluate(model, data=data, floors=True)
    assert set(TripletMAP.names) < set(scores)
    assert 0.5 < scores["instrument_map"] <= 1


def test_sentences_alone_have_no_map():
    scores = zoo.score({1: "the hook is idle"}, {1: "the hook is idle"}, metrics="triplet_map")
    assert "zoo evaluate" in scores.unavailable["triplet_map"]

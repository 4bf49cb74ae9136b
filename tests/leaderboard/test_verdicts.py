import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import zoo
from boards import ACTS, ward
from zoo.leaderboard import tables
from zoo.leaderboard.results import Row, Table
from zoo.leaderboard.verdicts import Verdicts, headline, settled

simulation = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/verdicts.py"))
GROUPS = (2, 3, 5, 10, 30)
NOISE = np.array([0.1, -0.2, 0.3, 0, -0.1, 0.2, -0.3, 0.1, -0.1, 0])


@pytest.mark.parametrize("groups", GROUPS)
def test_false_verdicts_stay_under_one_in_twenty(groups):
    _, *worlds = simulation.FALSE.values()
    for world in worlds:
        assert simulation.false_verdicts(world, groups, 60) <= 0.05


def test_a_single_pair_uses_its_five_percent_and_no_more():
    """1,000 tables measure a rate of 5% to within 1.4 points."""
    assert 0.03 < simulation.false_verdicts(simulation.World(1, 1), 10, 1000) < 0.064


def test_a_real_lead_is_found_with_enough_groups():
    rates = [simulation.found(simulation.World(lead=4), groups, 30) for groups in GROUPS]
    assert rates[:3] == [0, 0, 0]
    assert min(rates[3:]) >= 0.9


def judged(models, floors, asked=(), size=2, **extra):
    """Each row is its scores by group, or for several seeds a list of those."""
    rows, by_group = [], {}
    for name, scores in (models | floors).items():
        seeds = np.atleast_2d(scores)
        by_group[name], means = seeds.mean(0), {"s": seeds.mean(1).tolist()}
        kind, numbers = ("floor", ()) if name in floors else ("model", range(len(seeds)))
        rows.append(Row(name=name, kind=kind, seeds=numbers, scores=means, **extra.get(name, {})))
    pairs = Verdicts(rows, "s", by_group, [size] * seeds.shape[1], asked).comparisons()
    blank = {"data": "d", "track": "image", "split": "", "synthetic": True, "count": 1, "about": ""}
    return Table(**blank, notes=(), columns={"s": "S"}, rank_by="s", rows=rows, comparisons=pairs)


@pytest.mark.parametrize(
    ("models", "floors", "sentence"),
    [
        ({"A": 9 + NOISE, "B": 5 - NOISE}, {"F": 0 * NOISE}, "A is best: it beats every other"),
        ({"A": 9 + NOISE, "B": 8.9 - NOISE}, {"F": 0 * NOISE}, "cannot tell whether it beats B"),
        ({"A": 2 + NOISE, "B": 1 - NOISE}, {"F": 9 + 0 * NOISE}, "No model reaches the best"),
        ({"A": 2 + NOISE}, {"F": 9 + 0 * NOISE}, "9.000. That gap is more than chance"),
        ({"A": 2 + NOISE[:3], "B": NOISE[:3]}, {"F": 9 + NOISE[:3]}, "No model reaches the best"),
        ({"A": 2 + NOISE[:3]}, {"F": 9 + NOISE[:3]}, "cannot tell whether that gap is real: 3"),
        ({"A": 9.01 + NOISE, "B": 1 - NOISE}, {"F": 9 - NOISE}, "Cannot tell whether any model"),
        ({"A": 9 + NOISE[:5]}, {"F": NOISE[:5]}, "5 videos or patients are too few"),
        ({"A": 9 + NOISE}, {"F": 9 + NOISE}, "score the same on every video"),
        # It clearly beats the best floor, but not a lower one that wins in some groups.
        ({"A": 9 + NOISE}, {"F": 8 + NOISE, "G": 7 + 30 * NOISE}, "Cannot tell whether A beats"),
        # Ahead in every group, by the luck of one seed.
        ({"A": [9 + NOISE, NOISE, NOISE - 1]}, {"F": 0 * NOISE}, "seeds are too few, or too far"),
    ],
)
def test_the_headline(models, floors, sentence):
    table = judged(models, floors)
    assert sentence in headline(table)
    assert settled(table) == sentence.startswith("A is best")


@pytest.mark.parametrize(("size", "units"), [(1, "samples"), (2, "videos or patients")])
def test_samples_that_stand_alone_are_not_called_videos(size, units):
    table = judged({"A": 9.01 + NOISE}, {"F": 9 - NOISE}, size=size)
    table = table.model_copy(update={"groups": 10, "count": 10 * size})
    assert headline(table).endswith(f"over 10 {units}.")
    assert tables.scope(table).endswith(f"10 {units}.")
    assert f"test over {units}," in tables.method(table)


def test_nothing_is_settled_while_a_floor_is_missing():
    table = judged({"A": 9 + NOISE}, {"F": 0 * NOISE})
    table = table.model_copy(update={"missing_floors": {"G": "No connection."}})
    assert "beats every floor that could be measured" in headline(table)
    assert not settled(table)


def test_weights_that_saw_the_data_get_no_verdict():
    table = judged({"A": 9 + NOISE}, {"F": 0 * NOISE}, A={"seen": {"v1": "trained"}})
    assert "already seen" in headline(table)
    assert table.comparisons[0].verdict == "cannot tell"


@pytest.mark.parametrize(("groups", "verdict"), [(2, "cannot tell"), (12, "higher")])
def test_a_system_that_is_a_little_ahead_on_every_video(tmp_path, groups, verdict):
    truth = ward(tmp_path / "ward", [f"video{n}" for n in range(groups)])
    behind = {key: ACTS[1] if key.endswith("/0") else said for key, said in truth.items()}
    (tmp_path / "behind.json").write_text(json.dumps(behind))
    files = {"A": tmp_path / "ward/truth.json", "B": tmp_path / "behind.json"}
    options = {"tracks": "boxes", "metrics": "rouge_l", "compare": [("B", "A")]}
    results = zoo.benchmark(data=tmp_path / "ward", predictions=files, out=tmp_path, **options)
    pairs = {(pair.first, pair.second): pair for pair in results.tables[0].comparisons}
    assert pairs["A", "B"].verdict == verdict
    assert pairs["B", "A"].verdict == verdict.replace("higher", "lower")
    assert ("too few" in pairs["A", "B"].reason) == (groups == 2)
    assert headline(results.tables[0]) in (tmp_path / "results.md").read_text()

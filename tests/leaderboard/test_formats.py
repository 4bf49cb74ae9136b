import csv
import html
import json

from zoo.leaderboard import formats, tables
from zoo.leaderboard.folder import read_results
from zoo.leaderboard.results import Row
from zoo.leaderboard.run import Leaderboard


def test_the_result_is_what_the_files_hold(results, arguments):
    stored = arguments["out"] / "results.json"
    assert results.to_json() == json.loads(stored.read_text("utf-8"))
    assert results["tables"][0]["data"] == results.tables[0].data
    assert results == read_results(stored)
    lines = csv.DictReader(stored.with_suffix(".csv").read_text("utf-8").splitlines())
    key = results.tables[0].rank_by
    assert [float(line[key]) for line in lines] == [row[key] for row in results.to_records()]


def test_a_notebook_shows_each_row_as_text(results):
    name = "<script>alert(1)</script>"
    document = json.dumps(results.to_json()).replace(
        json.dumps(results.tables[0].best.name), f'"{name}"'
    )
    shown = Leaderboard.model_validate_json(document)._repr_html_()
    assert name not in shown
    assert html.escape(name) in shown
    assert "SYNTHETIC" in shown
    assert "Floor: " in shown


def test_floors_stand_at_their_rank(results):
    lines = tables.ranking(results.tables[0]).rows
    scores = [float(line[1].split()[0]) for line in lines]
    assert scores == sorted(scores, reverse=True)
    assert lines[1][0].startswith("Floor: ")
    assert formats.markdown(results).index("| Floor: ") < formats.markdown(results).index("| tiny")


def test_video_2_comes_before_video_10():
    row = Row(name="A", by_group={"seq_1": 1, "seq_10": 3, "seq_2": 2})
    assert list(row.by_group.items()) == [("seq_1", 1), ("seq_2", 2), ("seq_10", 3)]

import json
import re
import zipfile
from pathlib import Path

import pytest

from zoo.leaderboard import formats
from zoo.leaderboard.folder import read_results, up_to_date
from zoo.leaderboard.results import Results
from zoo.leaderboard.sharing import for_export

ROOT = Path(__file__).parents[2]


@pytest.fixture
def released():
    """A results.json that the first release wrote, in format 1."""
    with zipfile.ZipFile(ROOT / "tests/promises/9971fbf.zip") as archive:
        return json.loads(archive.read("board/results.json"))


def test_released_results_open_whole_and_render(released, cli, tmp_path):
    (tmp_path / "results.json").write_text(json.dumps(released))
    assert cli("benchmark", "--render", tmp_path).status == 0
    assert json.loads((tmp_path / "results.json").read_text()) == released
    (old,), (new,) = released["tables"], read_results(tmp_path / "results.json").tables
    for before, after in zip(old["rows"], new.rows, strict=True):
        assert before.items() <= after.model_dump(mode="json").items()
    assert {pair.verdict for pair in new.comparisons} == {"cannot tell"}
    page = (tmp_path / "results.html").read_text()
    assert old["cases"][0]["id"] in page
    assert "did not store their command" in page


def test_an_export_of_released_results_takes_them_for_private(released):
    (table,) = released["tables"]
    for row in table["rows"]:
        row["signature"] = row["signature"].replace(f"data:{table['data']}", "data:w7")
        row["by_group"] = {"P0412_Doe": 1, "P0413_Roe": 2}
    table["data"] = "w7"
    exported, _ = for_export(up_to_date(Results.model_validate(released)))
    assert exported.tables[0].best.by_group == {"group 1": 1, "group 2": 2}
    assert not re.search("w7|P041", exported.model_dump_json())


@pytest.mark.parametrize(("groups", "verdict"), [(3, "too few"), (12, "higher"), (0, "no scores")])
def test_released_verdicts_are_judged_again_from_the_scores_by_group(released, groups, verdict):
    (table,) = released["tables"]
    table["notes"], table["comparisons"][0]["verdict"] = [], "higher over groups only"
    for place, row in enumerate(table["rows"]):
        score = 9 if place == 0 else 1
        row["scores"][table["rank_by"]] = [score] * len(row["scores"][table["rank_by"]])
        row["by_group"] = {f"v{n}": score + (-1) ** n * place / 99 for n in range(groups)}
    pair = up_to_date(Results.model_validate(released)).tables[0].comparisons[0]
    assert pair.verdict == "higher" if verdict == "higher" else verdict in pair.reason


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda results: results.update(format_version=9), "newer than this release"),
        (lambda results: results["tables"][0].update(rows=[]), "needs a model's row"),
        (lambda results: results["tables"][0].update(rank_by="x"), "x needs a column"),
        (lambda results: results["tables"][0]["rows"][0].update(name="x"), "to compare"),
        (lambda results: results["tables"][0]["rows"][1].update(by_group={"x": 1}), "same groups"),
    ],
)
def test_damaged_results_are_refused_by_name(released, cli, tmp_path, spoil, message):
    spoil(released)
    (tmp_path / "results.json").write_text(json.dumps(released))
    done = cli("benchmark", "--render", tmp_path)
    assert done.status == 1
    assert message in done.err
    assert "results.json" in done.err


@pytest.mark.parametrize(
    "name", sorted(f.parent.name for f in ROOT.glob("benchmarks/*/results.json"))
)
def test_the_committed_tables_are_those_of_their_json(name):
    """If not, run `zoo benchmark --render FOLDER`."""
    results = read_results(file := ROOT / "benchmarks" / name / "results.json")
    assert formats.markdown(results) == file.with_suffix(".md").read_text("utf-8")


def test_an_export_of_format_2_gets_a_word_for_each_thing_that_it_left_out():
    document = json.loads((ROOT / "benchmarks/cholect50-vlm/results.json").read_text("utf-8"))
    command = ["zoo", "benchmark", "--pretrained", "PATH", "--data", "PATH", "--set", "a.b=PATH"]
    document["tables"][0]["rows"][0] |= {"command": command, "settings": {"a": {"b": "PATH"}}}
    row = up_to_date(Results.model_validate(document | {"format_version": 2})).tables[0].best
    assert " ".join(row.command) == "zoo benchmark --pretrained MODEL --data DATA --set a.b=B"
    assert (row.settings, row.blanks) == ({"a": {"b": "B"}}, ("MODEL", "DATA", "B"))

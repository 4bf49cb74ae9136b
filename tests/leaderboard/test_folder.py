import shutil

import pytest

import zoo
from zoo import outputs
from zoo.leaderboard import run


@pytest.fixture
def stored(results, arguments, tmp_path):
    """A copy of a benchmark's tables."""
    skip = shutil.ignore_patterns("runs")
    return shutil.copytree(arguments["out"], tmp_path / "out", ignore=skip)


@pytest.fixture(autouse=True)
def _no_work(results, monkeypatch):
    monkeypatch.setattr(run, "plan_tables", lambda *_: pytest.fail("the work began"))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_second_benchmark_on_one_folder_is_refused(cli, tmp_path):
    with outputs.lock(tmp_path / "runs"):
        for extra in ("--all", "--pretrained", "--experiment=sgt-gamma"):
            done = cli("benchmark", extra, "--data=demo", "--out", tmp_path)
            assert (done.status, "another command is writing" in done.err) == (1, True)


@pytest.mark.parametrize(
    "mine", ["out", "out/runs", "out/pretrained/results.tex", "export", "export/results.csv"]
)
def test_a_users_file_in_the_way_stops_the_work_and_stays(tmp_path, mine):
    (tmp_path / mine).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / mine).write_text("mine")
    with pytest.raises(zoo.ZooError, match=r"is a file|would be lost|Could not write"):
        zoo.benchmark(pretrained=True, out=tmp_path / "out", export=tmp_path / "export")
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [tmp_path / mine]
    assert (tmp_path / mine).read_text() == "mine"


@pytest.mark.parametrize("command", [["--all", "--out"], ["--render"]])
def test_an_edited_table_is_kept(cli, stored, command):
    (stored / "results.tex").write_text("for the paper")
    before = contents(stored)
    assert "results.tex was edited" in cli("benchmark", *command, stored).err
    assert contents(stored) == before


def test_rendering_restores_a_deleted_table_and_changes_nothing_else(cli, stored):
    before = contents(stored)
    (stored / "results.html").unlink()
    assert cli("benchmark", "--render", stored).status == 0
    assert contents(stored) == before


@pytest.mark.parametrize("export", ["out", "."])
def test_an_export_neither_replaces_nor_holds_the_private_results(stored, export):
    with pytest.raises(zoo.ZooError, match="folder of its own"):
        zoo.benchmark(out=stored, export=stored.parent / export)


@pytest.mark.parametrize("recorded", [True, False])
def test_an_export_does_not_replace_another_benchmarks_results(stored, tmp_path, recorded):
    if not recorded:
        (stored / outputs.RECORD).unlink()
    before = contents(stored)
    with pytest.raises(zoo.ZooError, match=r"another output|would be lost"):
        zoo.benchmark(out=tmp_path / "new", export=stored)
    assert contents(stored) == before
    assert not (tmp_path / "new").exists()

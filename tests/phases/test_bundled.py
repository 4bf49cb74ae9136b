"""The phase model that comes with `sgt-cholecystectomy`."""

from pathlib import Path

import pytest

import zoo
from zoo.phases.recipe import load_procedure
from zoo.store import folder


def test_it_has_the_registered_procedure_and_the_measured_figures():
    if "sgt-cholecystectomy" not in zoo.list_models():
        pytest.skip("needs: pip install ./plugins/cholecystectomy")
    path = Path(zoo.registry.find("model", "sgt-cholecystectomy").target)
    config = folder.read_phase_config(path)
    uncounted = config.procedure.model_copy(update={"orders": (), "lengths": {}})
    assert uncounted == load_procedure("cholecystectomy")
    measured = (Path(__file__).parents[2] / "benchmarks/phases/results.md").read_text("utf-8")
    first, *_ = rows = [row for table in config.about.findings for row in table.rows]
    assert [row for row in rows if f"| {' | '.join(row)} |" not in measured] == []
    assert f"| {' | '.join(first)} |" in (path / "README.md").read_text("utf-8")

"""The example notebook runs, cell by cell, but for the install. The demo data is thinned."""

import ast
from pathlib import Path

import pytest

from zoo_plugins.datasets import demo

NOTEBOOK = Path(__file__).parents[1] / "examples/first-steps.ipynb"


def test_it_goes_from_the_install_to_a_model_a_table_and_a_report(tmp_path, monkeypatch):
    nbformat = pytest.importorskip("nbformat")
    pytest.importorskip("pandas")
    nbformat.validate(notebook := nbformat.read(NOTEBOOK, 4))
    install, *cells = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert install.source.startswith("%pip install")
    assert not any(cell.outputs for cell in (install, *cells))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)  # No slow workers.
    monkeypatch.setattr(demo, "FRAMES", 8)
    names = {}
    for cell in cells:
        *statements, last = ast.parse(cell.source).body
        exec(compile(ast.Module(statements, []), cell.id, "exec"), names)
        assert "<table" in eval(ast.unparse(last), names)._repr_html_()
    assert (tmp_path / "runs/first/model.safetensors").is_file()
    assert list(names["table"]["kind"]).count("model") == 2
    assert not names["board"].failed
    assert names["report"].end == 16
    assert (tmp_path / "runs/report/report.html").is_file()

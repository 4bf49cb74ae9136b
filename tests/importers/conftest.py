from pathlib import Path

import pytest

from zoo.importers.datasets import load_data


@pytest.fixture
def importing(cli):
    def importing(media, sheet, *flags):
        Path("notes.csv").write_text(sheet, "utf-8")
        return cli("data", "import", media, "--captions", "notes.csv", "--out", "out", *flags)

    return importing


@pytest.fixture
def imported(importing):
    """Import, and return the samples. What was said is then in `imported.said`."""

    def imported(*arguments):
        result = importing(*arguments)
        assert result.status == 0, result.err
        imported.said, imported.splits = result.err, load_data("out", labels="any").splits
        return [sample for split in imported.splits.values() for sample in split]

    return imported

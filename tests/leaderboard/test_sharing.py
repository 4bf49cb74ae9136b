import json
import re
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pytest

import zoo
from boards import QUICK, ward
from support import tiny_recipe
from zoo.importers.datasets import load_data
from zoo.leaderboard.results import Results
from zoo.leaderboard.sharing import for_export

SECRETS = re.compile("ward7|P0412|P0001|P0002|Doe(?!s)|Roe|Poe|private-place", re.IGNORECASE)


def text_of(folder):
    return "\n".join(file.read_text() for file in sorted(Path(folder).iterdir()) if file.is_file())


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    """A benchmark with names in every place that a user can put them."""
    root = tmp_path_factory.mktemp("private-place")
    ward(root / "ward7_2025", ["P0412_Doe", "7"])
    options = QUICK | {"scst.epochs": 0, "validation.groups": ["P0001_Roe"], "name": "ward7_2025_a"}
    options |= {"encoder.prototypes": 1}
    (root / "private-place").mkdir()
    (root / "private-place/short.csv").write_text("abbreviation,expansion\nivc,vena cava\n")
    with chdir(root):
        results = zoo.benchmark(
            tiny_recipe(options),
            data="ward7_2025/manifest.csv",
            tracks=["boxes", "image"],
            predictions={"without P0412_Doe": "ward7_2025/truth.json"},
            sweep="text.abbreviations=private-place/short.csv",
            seeds=1,
            metrics="rouge_l",
            out="out",
            export="export",
        )
    return root, results


def test_an_export_names_no_group_sample_folder_or_path(hospital):
    root, results = hospital
    assert set(results.tables[0].best.by_group) == {"P0412_Doe", "7"}
    assert "P0412_Doe/0" in text_of(root / "out")
    assert not SECRETS.findall(text_of(root / "export"))
    exported = json.loads((root / "export/results.json").read_text())
    (table,) = exported["tables"]
    assert table["data"] == "data set 1"
    assert exported["skipped"] == ["a row or a table."]
    for ours, theirs in zip(results.tables[0].rows, table["rows"], strict=True):
        assert list(theirs["by_group"]) == ["group 1", "group 2"]
        assert list(theirs["by_group"].values()) == list(ours.by_group.values())
    assert results.private_names["P0412_Doe"] == "group 2"
    outside = next(row for row in table["rows"] if row["kind"] == "outside")
    assert outside["name"] == results.private_names["without P0412_Doe"]
    assert outside["command"][3:6] == [f"{outside['name']}=PREDICTIONS", "--data", "DATA"]


@pytest.mark.filterwarnings("ignore:.*was trained on video09")
def test_a_models_data_is_not_named_either(hospital, tmp_path):
    root, _ = hospital
    model = shutil.copytree(next(root.glob("out/runs/*/*")), tmp_path / "model")
    options = {"metrics": "rouge_l", "out": tmp_path / "out", "export": tmp_path / "export"}
    config = json.loads((model / "config.json").read_text())
    config["about"]["data"] = "ward7_2025"  # As the release stored it.
    (model / "config.json").write_text(json.dumps(config))
    ward(tmp_path / "open", ["video09", "video10"])
    public = replace(load_data(tmp_path / "open"), public=True)
    zoo.benchmark(model, pretrained=True, data=public, **options)
    assert not SECRETS.findall(text_of(tmp_path / "export"))
    assert "video09" in text_of(tmp_path / "export")


def test_a_name_that_the_data_never_held_stays_out_too(hospital):
    """No list of names to look for could know of this patient."""
    document = hospital[1].to_json()
    (table,) = document["tables"]
    document |= {"skipped": ["ward: Smith"], "failed": ["Smith failed: Smith"]}
    table["notes"] = ["meteor: unavailable: Smith has no Java"]
    table["missing_floors"] = {"Linear classifier": "Smith.png: not a picture."}
    table["comparisons"] = []
    names = ["Smith", "SGT (no Smith) + SCST", "SGT (gamma=0.5)", "SGT (groups=[4471902])"]
    for row, name in zip(table["rows"], names, strict=False):
        row |= {"name": name, "recipe": "Smith", "note": "Trained on Smith."}
        row["point"] = {"series": "Smith", "key": "validation.groups", "value": "[4471902]"}
        row["settings"] = {"name": "Smith", "labels": {"Smith": 1}}
        row["signature"] += "|facts:1,Smith-01290b14"
        row["command"] = ["zoo", "benchmark", "Smith", "--init", "Smith=Smith", "--data", "Smith"]
        row["command"] += ["--set", "name=Smith", "--set", "xe.lr=0.1", "--lexicon", "Smith"]
    exported, _ = for_export(Results.model_validate(document))
    assert not re.search("Smith|4471902", exported.model_dump_json())
    rows = exported.tables[0].rows
    assert re.fullmatch(r"SGT \(variant \d\) \+ SCST", rows[1].name)
    assert rows[2].name == "SGT (gamma=0.5)"
    assert " ".join(rows[0].command[2:]) == (
        "RECIPE --init RECIPE=MODEL --data DATA --set name=NAME --set xe.lr=0.1 --lexicon LEXICON"
    )


def test_the_user_can_keep_the_names(hospital, cli, tmp_path):
    root, _ = hospital
    done = cli("benchmark", "--render", root / "out", "--export", tmp_path, "--keep-names")
    assert done.status == 0
    assert "P0412_Doe" in text_of(tmp_path)
    assert "P0412_Doe/0" not in text_of(tmp_path)
    assert "private-place" not in text_of(tmp_path)
    assert "ward7_2025/" not in text_of(tmp_path)


def test_exporting_again_changes_nothing(hospital, cli, tmp_path):
    root, _ = hospital
    for source in ("out", "export"):
        cli("benchmark", "--render", root / source, "--export", tmp_path / source)
        assert text_of(tmp_path / source) == text_of(root / "export")
    assert (
        "would replace" in cli("benchmark", "--render", root / "out", "--export", root / "out").err
    )

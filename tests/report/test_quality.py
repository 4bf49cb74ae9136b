import json

import pytest

from report.scripted import frames, scripted
from zoo.report.quality import evaluate_report


@pytest.fixture
def manifest(tmp_path):
    """Twelve seconds in which a hook dissects the cystic duct."""
    rows = ["id,image,group,time,split,caption"]
    for second, frame in enumerate(frames(12)):
        frame.save(tmp_path / f"{second}.png")
        rows.append(f"{second},{second}.png,a,{second},test,a hook is dissecting the cystic duct")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    return tmp_path / "manifest.csv"


@pytest.mark.parametrize(
    ("window", "described", "true", "with_verb", "changes"),
    [(0, 8 / 12, 7 / 8, 7 / 8, 3), (7, 7 / 12, 1, 1, 1)],
)
def test_the_scores_are_of_what_the_report_states(
    manifest, window, described, true, with_verb, changes
):
    model = scripted("DDDDcDDD????")
    scores = evaluate_report(model, manifest, window=window)
    report = model.report(manifest.parent, fps=1, window=window)
    stated = [segment.supported for segment in report.segments for _ in range(segment.frames)]
    assert list(scores.predictions.values()) == stated
    assert list(scores.values())[:4] == pytest.approx(
        [described, true, with_verb, 60 * changes / 11]
    )


def test_the_command_scores_a_report_and_refuses_what_does_not_apply(cli, tiny_run):
    command = ("evaluate", tiny_run, "--data", "demo", "--split", "val", "--json")
    plain = json.loads(cli(*command, "--metrics", "facts").out)["scores"]
    raw = json.loads(cli(*command, "--report", "--window", 0).out)
    assert raw["scores"]["instrument_f1"] == pytest.approx(plain["instrument_f1"])
    assert "report:every=1,window=0" in raw["signature"]
    assert "--record" in cli(*command, "--report", "--record").err
    assert "--report" in cli(*command, "--window", 3).err

"""`zoo cases` and `zoo find`, on synthetic videos and a scripted model."""

import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import zoo
from films import Films
from report.scripted import COURSE, holds_a_picture, scripted, tracked
from zoo.phases import Course, Phase
from zoo.report.cases.run import report_cases
from zoo.video.listing import recordings
from zoo.video.reader import Recording

STORED = Path(__file__).with_name("stored")
STEPS = ("opening_up", "dissection", "division", "washing")
ODD = Course(
    (Phase("opening_up", 0, 10, 0.9), Phase("dissection", 10, 60, 0.9),
     Phase("division", 60, 360, 0.9)),
    COURSE.events[:2],
    whole=True,
)  # fmt: skip
PARTIAL = replace(
    COURSE, phases=(COURSE.phases[1], replace(COURSE.phases[2], end=210)), whole=False
)


def film(path, shade=0, count=37):
    """Six minutes, with a frame each ten seconds. Each `shade` is another recording."""
    options = {"g": "1", "crf": str(20 + shade), "bf": "0"}
    return Films().write(path, range(0, 10 * count, 10), options=options)


def table(out, name="cases.csv"):
    with (out / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def cases(cli, monkeypatch):
    def run(*arguments, model=None):
        monkeypatch.setattr(zoo, "load", lambda *_, **__: model or tracked())
        return cli("cases", "scripted", "--every", 10, *arguments)

    return run


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    """A usual case, an odd one, a partial one, one with no note and a broken file."""
    root = tmp_path_factory.mktemp("audit")
    ward, model = root / "ward7_2025", tracked()
    courses = (COURSE, ODD, PARTIAL, Course(refusal="=Not this <b>operation</b>."))
    for number, course in enumerate(courses):
        model.course = course
        film(ward / f"P04{number}2_Doe.mp4", number)
        report_cases(model, [ward], root / "out", every=10)
    (ward / "P0499_Doe.mp4").write_text("no video")
    report_cases(model, [ward], root / "out", every=10)
    return root / "out"


def test_the_table_gives_lengths_events_outliers_and_reasons(audit):
    usual, odd, partial, refused, broken = rows = table(audit)

    def steps(row):
        return [(row[f"{name}_seconds"], row[f"{name}_mark"]) for name in STEPS]

    assert [row["status"] for row in rows] == ["note", "note", "partial note", "no note", "failed"]
    assert steps(usual)[:3] == [("40", ""), ("160", ""), ("100", "")]
    assert (usual["clipping_time"], usual["cutting_time"], usual["outliers"]) == ("200", "260", "0")
    assert steps(odd) == [("10", ""), ("50", "short"), ("300", "long"), ("", "not seen")]
    assert (odd["cutting_time"], odd["cutting_seen"], odd["outliers"]) == ("", "not seen", "2")
    assert steps(partial)[1:3] == [("160", "partly seen"), ("10", "partly seen")]
    assert steps(refused) == steps(broken) == [("", "")] * 4
    assert refused["reason"] == "'=Not this <b>operation</b>."


def test_only_private_folders_name_or_show_anything(audit):
    files = [file for file in audit.rglob("*") if file.is_file()]
    assert not [file for file in files if "Doe" in str(file)]
    for file in (file for file in files if "private" not in file.relative_to(audit).parts):
        assert not holds_a_picture(file)
        assert not any(name in file.read_text() for name in ("Doe", "ward7", audit.parent.name))
    key = table(audit, "private/key.csv")
    assert [row["case"] for row in key] == [row["case"] for row in table(audit)]
    assert Path(key[1]["file"]).name == "P0412_Doe.mp4"
    assert "not a readable video" in key[-1]["problem"]


def test_the_page_sorts_links_and_fits_a_phone(audit, page):
    names = [row["case"] for row in table(audit)]
    page.goto((audit / "cases.html").as_uri())
    assert "=Not this <b>operation</b>." in page.inner_text("tbody")
    page.get_by_role("button", name="Division").click()
    order = page.locator("tbody th").all_inner_texts()
    assert [text.split()[0] for text in order] == [names[n] for n in (1, 0, 2, 3, 4)]
    assert "3 min 20 s" in page.inner_text("tfoot")  # Of 100 and 300 s, without the part of 10.
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.querySelector('main').scrollWidth") <= 360
    page.locator("td.long a").click()
    page.wait_for_url(f"**/{names[1]}/report.html#t60")


def test_a_second_run_goes_past_a_bad_video_and_skips_a_renamed_one(cases, tmp_path):
    first, out = film(tmp_path / "v" / "a.mp4"), tmp_path / "out"
    assert cases(first, "--out", out).status == 0
    (name,) = [row["case"] for row in table(out)]
    (page := out / name / "report.html").write_text("edited")
    first.rename(first.with_name("z.mp4"))
    (bad := tmp_path / "v" / "b.mp4").write_text("half copied")
    film(tmp_path / "v" / "deeper" / "c.mp4", 1)
    result = cases(tmp_path / "v", tmp_path / "absent.mp4", "--out", out)
    assert (result.status, page.read_text()) == (1, "edited")
    assert "Reported 1, and skipped 1" in result.err
    assert [row["status"] for row in table(out)] == ["note", "failed", "note", "failed"]
    film(bad, 2)
    assert cases(bad, "--out", out).status == 0
    assert [row["status"] for row in table(out)] == ["note"] * 3
    assert (table(out)[0]["case"], table(out, "private/key.csv")[0]["file"][-5:]) == (name, "z.mp4")

    result = cases(tmp_path / "v", "--out", out, "--no-frames")
    assert "Reported 2, and skipped 0" in result.err
    assert "report.html was edited" in result.err
    assert page.read_text() == "edited"
    (out / "cases.csv").write_text("mine")
    assert "cases.csv was edited" in cases(bad, "--out", out).err
    assert (out / "cases.csv").read_text() == "mine"


def test_a_wrong_option_is_no_failed_case(cases, tmp_path):
    result = cases(film(tmp_path / "a.mp4"), "--out", tmp_path / "out", "--window", -1)
    assert result.status == 1
    assert "--window must be" in result.err
    assert not (tmp_path / "out").exists()


def test_chapters_are_one_case_and_an_early_part_is_not_counted_twice(cases, cli, tmp_path):
    out = tmp_path / "out"
    cases(film(tmp_path / "v" / "case1_001.mp4", count=21), "--out", out)
    film(tmp_path / "v" / "case1_002.mp4", count=17)
    cases(tmp_path / "v", "--out", out)
    early, whole = table(out)
    assert (early["status"], early["division_seconds"]) == ("superseded", "")
    assert (whole["status"], whole["division_seconds"]) == ("note", "100")
    assert cli("find", out / whole["case"], "division", "--clips", tmp_path / "c").status == 0


@pytest.mark.parametrize(
    ("names", "joined", "sizes"),
    [
        ("case1_001 case1_002 case2_001 other", None, [2, 1, 1]),
        ("chole_01 chole_02 video01 video02", None, [1, 1, 1, 1]),
        ("case_1 case_2", None, [1, 1]),
        ("a/part1 a/part2 b/part1", None, [2, 1]),
        ("case1_001 case1_002", False, [1, 1]),
        ("a/x a/y b/x", True, [2, 1]),
    ],
)
def test_which_videos_are_one_operation(names, joined, sizes):
    found = recordings((Path(f"{name}.mp4") for name in names.split()), joined)
    assert list(map(len, found)) == sizes


def test_a_model_without_phases_says_so(cases, tmp_path):
    cases(film(tmp_path / "a.mp4"), "--out", tmp_path / "out", model=scripted("hc"))
    assert "does not recognise the steps" in table(tmp_path / "out")[0]["reason"]


def found(cli, *arguments):
    result = cli("find", *arguments, "--json")
    return [json.loads(line) for line in result.out.splitlines()]


CLIPPING = [("event", 200, 220), ("fact", 200, 300), ("event", 240, 250)]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("clipper", CLIPPING),
        ("Clip Applier", CLIPPING),
        ("clipper clipping the cystic duct", [("fact", 230, 260), ("event", 240, 250)]),
        ("hook dissecting", [("fact", 10, 200), ("fact", 300, 330)]),
        ("dissection", [("fact", 10, 200), ("phase", 40, 200), ("fact", 300, 330)]),
        ("cut", [("event", 260, 270)]),
        ("Opening", [("phase", 0, 40)]),
        ("hook clipping", []),
        ("liver", []),  # The model's guess says so, and it does not stand by it.
    ],
)
def test_find_lists_each_moment_that_holds_all_the_words(audit, cli, words, expected):
    moments = found(cli, audit / table(audit)[0]["case"], words)
    assert [(m["kind"], m["start"], m["end"]) for m in moments] == expected


def test_find_reads_earlier_releases_past_a_broken_report_and_without_torch(audit, tmp_path):
    for name in ("first", "second", "broken"):
        (tmp_path / name).mkdir()
        stored = STORED / f"{name}.json"
        (tmp_path / name / "report.json").write_text(stored.read_text() if stored.exists() else "{")
    shutil.copytree(audit, tmp_path / "new")
    program = f"""
import sys
sys.modules["torch"] = None
from zoo.cli import main
for words in ("suctioning blood", "hook"):
    try:
        main(["find", {str(tmp_path)!r}, words])
    except SystemExit as stopped:
        assert stopped.code == 1
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "first 0:00 0:03 sentence a suction is suctioning blood" in lines
    assert "second 0:00 0:04 fact hook dissect 72%" in lines
    assert "in 5 of 7 reports" in done.stderr
    assert "report.json: not valid JSON" in done.stderr


def test_clips_come_only_from_the_video_that_was_reported(cases, cli, tmp_path):
    video, out, clips = film(tmp_path / "v" / "Doe.mp4"), tmp_path / "out", tmp_path / "clips"
    cases(video, "--out", out)
    (moment,) = found(cli, out, "cutting", "--clips", clips)
    assert list(clips.rglob("*")) == [clips / "private", Path(moment["clip"])]
    (frame,) = Recording(Path(moment["clip"])).frames_at([260 - moment["clip_start"]])
    assert (moment["clip_start"], Films.number(frame.image)) == (250, 26)

    (tmp_path / "archive").mkdir()
    video.rename(tmp_path / "archive" / "other name.mp4")
    assert "has moved. Add --videos" in cli("find", out, "clipper", "--clips", clips).err
    film(video, 1)
    result = cli("find", out, "clipper", "--clips", clips)
    assert (result.status, len(list(clips.rglob("*.mp4")))) == (1, 1)
    assert "is no longer the video that was reported" in result.err
    assert (
        cli("find", out, "clipper", "--clips", clips, "--videos", tmp_path / "archive").status == 0
    )
    assert len(list(clips.rglob("*.mp4"))) == 2

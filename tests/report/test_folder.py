"""A report's folder: what lies outside private/, what may be replaced, and reading it again."""

import json
import os
import shutil
import threading
from pathlib import Path

import pytest

import zoo
from report.scripted import frames, holds_a_picture, scripted
from zoo.files import digest, sha256
from zoo.report.formats import FORMATS
from zoo.report.report import read_report

STORED = Path(__file__).parent / "stored"


def contents(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def sendable(folder):
    return [folder / name for name in contents(folder) if not name.startswith("private/")]


@pytest.fixture
def video(tmp_path, films):
    return films.write(tmp_path / "ward7/P0412_Doe.mp4", range(4))


@pytest.fixture
def out(tmp_path, video):
    scripted("hhcc").report(video, tmp_path / "out", window=0)
    return tmp_path / "out"


def assert_refused(source, out, reason, **options):
    before, model = contents(out), scripted("cc")
    model.network.answer = None  # The refusal comes before any work.
    with pytest.raises(zoo.ZooError, match=reason):
        model.report(source, out, **options)
    assert contents(out) == before


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
@pytest.mark.parametrize("kind", ["truncated", "chapters", "one chapter", "frames", "list"])
def test_nothing_of_a_patient_lies_outside_private(tmp_path, films, clip, kind):
    (ward := tmp_path / "ward7").mkdir()
    source, options = ward, {}
    if kind == "truncated":
        (source := ward / "Doe.mp4").write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    elif "chapter" in kind:
        for number in (1, 2, 4):
            last = films.write(ward / f"Doe_part{number}.mp4", range(2))
        source = ward if kind == "chapters" else last
        options = {"chapters": kind == "chapters"}
    else:
        frames(1)[0].save(ward / "Doe_0.png")
        (ward / "Doe_1.png").write_bytes(b"cut")
        source, options = ward if kind == "frames" else sorted(ward.iterdir()), {"fps": 1}
    report = scripted("h").report(source, out := tmp_path / "out", embed_frames=True, **options)
    assert report.warnings
    for file in sendable(out):
        assert not holds_a_picture(file)
        assert not [word for word in (b"Doe", b"ward7") if word in file.read_bytes()]
    assert "Doe" not in report._repr_html_() + repr(report) + "".join(contents(out))
    assert "Doe" in json.loads((out / "private/source.json").read_text())["warnings"][0]
    assert holds_a_picture(out / "private/report.html")


@pytest.mark.parametrize("pictures", [True, False])
def test_a_run_killed_at_any_step_has_its_pictures_only_in_private(
    video, tmp_path, monkeypatch, pictures
):
    out, move, found = tmp_path / "out", Path.replace, set()

    def watched(*paths):
        found.update(name for name in contents(out) if holds_a_picture(out / name))
        assert not [file for file in sendable(out) if b"Doe" in file.read_bytes()]
        return move(*paths)

    monkeypatch.setattr(Path, "replace", watched)
    scripted("hhcc").report(video, out, frames=pictures, embed_frames=pictures)
    assert {name.partition("/")[0] for name in found} == ({"private"} if pictures else set())


def test_an_unedited_report_of_the_same_recording_is_replaced_whole(video, out, tmp_path):
    (out / "report.md").unlink()
    scripted("cc").report(shutil.copy(video, tmp_path / "renamed.mp4"), out)
    scripted("cc").report(tmp_path / "renamed.mp4", tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


def test_another_recording_of_the_same_name_is_refused(video, out, tmp_path, films):
    other = films.write(tmp_path / video.name, range(4), picture=lambda k: films.picture(k + 1))
    assert_refused(other, out, "of another")


def test_folders_of_the_same_names_and_sizes_are_told_apart(tmp_path):
    for name, frame in zip("ab", frames(2), strict=True):
        (tmp_path / name).mkdir()
        frame.save(tmp_path / name / "0.bmp")
    for _ in range(2):
        scripted("hh").report(tmp_path / "a", tmp_path / "out", fps=1)
    assert_refused(tmp_path / "b", tmp_path / "out", "of another", fps=1)


def test_a_list_is_known_again_and_a_camera_never(tmp_path):
    for _ in range(2):
        scripted("hh").report(frames(2), tmp_path / "list", fps=1)
    assert_refused(frames(3)[1:], tmp_path / "list", "of another", fps=1)
    scripted("hh").report(iter(frames(2)), tmp_path / "camera", fps=1).save(tmp_path / "camera")
    assert_refused(iter(frames(2)), tmp_path / "camera", "of another", fps=1)


@pytest.mark.parametrize("name", [*FORMATS, "private/frames/0001.jpg"])
def test_an_edited_report_is_refused(video, out, name):
    (out / name).write_bytes((out / name).read_bytes() + b" ")
    assert_refused(video, out, f"{name} was edited")


@pytest.mark.parametrize("text", ["my notes", "[]", json.dumps({"checksums": "x"})])
def test_a_file_that_is_no_report_is_left_where_it_is(video, tmp_path, text):
    (tmp_path / "report.json").write_text(text)
    assert_refused(video, tmp_path, "report.json")


def test_of_two_reports_at_once_the_second_is_refused_and_the_first_is_whole(video, tmp_path):
    other, refusals = scripted("cc").report(frames(2), fps=1), []

    def save():
        try:
            other.save(tmp_path / "out")
        except zoo.ZooError as error:
            refusals.append(error)

    def progress(*_):
        (thread := threading.Thread(target=save)).start()
        thread.join()

    report = scripted("hh").report(video, tmp_path / "out", progress=progress)
    assert len(refusals) == 4
    assert read_report(tmp_path / "out").to_json() == report.to_json()


def test_a_report_is_read_again_with_or_without_private(video, out, tmp_path):
    read_report(out).save(tmp_path / "again")
    assert contents(tmp_path / "again") == contents(out)
    shutil.rmtree(out / "private")
    sent = read_report(out / "report.json")
    assert (sent.source, sent.pictures[0]) == (sent.name, b"")
    assert sent.to_json() == json.loads((out / "report.json").read_text())


@pytest.mark.parametrize("release", ["first", "second"])
def test_reports_of_earlier_releases_are_read_and_can_be_saved_without_names(release, tmp_path):
    old = json.loads((STORED / f"{release}.json").read_text())
    report = read_report(STORED / f"{release}.json")
    new = report.to_json()
    for before, after in zip(old["segments"], new["segments"], strict=True):
        assert (before.pop("key_frame") or {}).items() <= (after["key_frame"] or {}).items()
        before |= {"guess": before["text"], "text": before.get("supported", before["text"])}
        assert before.items() <= after.items()
    assert (new["seconds_by"], report.source) == (old["seconds_by"], old["source"])
    assert all(total.between(0, report.end) == total.seconds for total in report.instruments)
    report.save(tmp_path)
    assert not [file for file in sendable(tmp_path) if old["source"] in file.read_text()]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "newer"), ({"segments": [{}]}, "not a whole report")],
)
def test_a_document_that_cannot_be_read_is_named(out, change, message):
    file = out / "report.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(zoo.ZooError, match=f"report.json: .*{message}"):
        read_report(out)


def test_the_last_releases_folder_gives_way_only_unedited_and_keeps_what_else_it_holds(
    cli, image_run, video, tmp_path
):
    (out := tmp_path / "old").mkdir()
    (out / "earlier-1").mkdir()
    (out / "earlier-1/report.html").write_text("another patient")
    (page := out / "report.html").write_text("data:image/jpeg;base64,")
    document = json.loads((STORED / "second.json").read_text())
    (out / "report.json").write_text(json.dumps(document))
    assert_refused(video, out, "another recording")

    del document["checksums"]
    document["fingerprint"] = scripted("h").report(video).fingerprint
    checksums = {"report.html": sha256(page), "report.json": digest(document)}
    (out / "report.json").write_text(json.dumps(document | {"checksums": checksums}))
    (out / "report.md").write_text("my notes")
    assert_refused(video, out, "report.md was edited")

    (out / "report.md").unlink()
    done = cli("report", image_run, video, "--out", out)
    assert (done.status, holds_a_picture(page)) == (0, False)
    assert "earlier-1, which may identify a patient" in " ".join(done.err.split())
    assert (out / "earlier-1/report.html").read_text() == "another patient"


def test_a_name_that_is_not_utf8_is_no_obstacle(video, tmp_path):
    renamed = video.rename(tmp_path / os.fsdecode(b"M\xfcller.mp4"))
    scripted("h").report(renamed, tmp_path / "out")
    assert read_report(tmp_path / "out").source == "M?ller.mp4"

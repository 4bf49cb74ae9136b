import json
import shutil
import zipfile
from pathlib import Path

import pytest

import zoo
from report.scripted import frames, scripted
from zoo.report.destination import FILES

pytestmark = pytest.mark.filterwarnings("error::zoo.ZooWarning")


def contents(folder):
    return {name: (folder / name).read_bytes() for name in FILES if (folder / name).exists()}


@pytest.fixture
def video(tmp_path, films):
    return films.write(tmp_path / "a/op.mp4", range(4))


@pytest.fixture
def out(tmp_path, video):
    scripted("hhcc").report(video, tmp_path / "out")
    return tmp_path / "out"


def assert_moved_aside(source, out, reason, place="earlier-1"):
    before = contents(out)
    with pytest.warns(zoo.ZooWarning, match=f"{reason}.* moved to .*{place}"):
        scripted("cc").report(source, out, **({"fps": 1} if isinstance(source, list) else {}))
    assert contents(out / place) == before
    assert b"clipper is in view" in contents(out)["report.vtt"]


def test_an_unedited_report_of_the_same_recording_is_replaced(video, out, tmp_path):
    (out / "report.md").unlink()
    scripted("cc").report(shutil.copy(video, tmp_path / "renamed.mp4"), out, every=2)
    assert sorted(file.name for file in out.iterdir()) == sorted(FILES)


def test_another_recording_of_the_same_name_moves_it_aside_each_time(video, out, tmp_path, films):
    other = films.write(tmp_path / "b/op.mp4", range(4), picture=lambda k: films.picture(k + 1))
    assert_moved_aside(other, out, "is of another recording")
    assert_moved_aside(video, out, "is of another recording", "earlier-2")


def test_folders_of_the_same_names_and_sizes_are_told_apart(tmp_path):
    for name, frame in zip("ab", frames(2), strict=True):
        (tmp_path / name).mkdir()
        frame.save(tmp_path / name / "0.bmp")
    for _ in range(2):
        scripted("hh").report(tmp_path / "a", tmp_path / "out")
    assert_moved_aside(tmp_path / "b", tmp_path / "out", "is of another recording")


@pytest.mark.parametrize("name", FILES)
def test_an_edited_report_is_moved_aside(video, out, name):
    (out / name).write_text((out / name).read_text().replace("op.mp4", "case 7"))
    assert_moved_aside(video, out, "was edited")


@pytest.mark.parametrize("text", ["my notes", "[]", "7", json.dumps({"checksums": "x"})])
def test_a_report_whose_record_is_lost_is_moved_aside(video, out, text):
    (out / "report.json").write_text(text)
    assert_moved_aside(video, out, "or edited")


def test_frames_from_a_program_are_never_known_again(tmp_path):
    scripted("hh").report(frames(2), tmp_path, fps=1)
    assert_moved_aside(frames(2), tmp_path, "may be of another")


def test_a_report_of_the_release_is_moved_aside(video, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "promises/release.zip") as stored:
        stored.extractall(tmp_path, [f"report/{name}" for name in FILES])
    assert_moved_aside(video, tmp_path / "report", "may be of another")


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_no_report_is_left_where_it_is(video, tmp_path, name):
    (tmp_path / name).write_text("my notes")
    with pytest.raises(zoo.ZooError, match=name):
        scripted("hh").report(video, tmp_path)
    assert contents(tmp_path) == {name: b"my notes"}

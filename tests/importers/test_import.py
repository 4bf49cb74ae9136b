import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import SCENE
from zoo import limits
from zoo.data.graph import read_graph
from zoo.data.images import open_image
from zoo.files import write_text
from zoo.importers import run
from zoo.importers.datasets import load_data
from zoo.video.fingerprints import fingerprint

TIMES = [0, 0.2, 0.9, 1.1, 2.5, 2.6, 3, 3.9, 4]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, films):
    monkeypatch.chdir(tmp_path)
    for case in (1, 2, 3):
        films.write(tmp_path / f"vidéos/Case {case}.mp4", TIMES)
        Path(f"frames/v{case}").mkdir(parents=True)
        for number in range(3):
            picture = Image.fromarray(films.picture(10 * case + number))
            picture.save(f"frames/v{case}/{number:04d}.png")


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def test_each_frame_is_the_one_shown_at_its_time_and_no_file_changes(imported, films):
    before = contents()
    sheet = "Video;Start;End;Caption\ncase 1;0:01;0:04;=One\nCASE 1.MP4;3;;Two\nCase 2;2,55;;Three"
    found = [
        (s.group, s.time, films.number(open_image(s.image)), s.references)
        for s in imported("vidéos", sheet)
    ]
    assert found == [
        ("Case 1", 1, 2, ("=One",)),
        ("Case 1", 2, 3, ("=One",)),
        ("Case 1", 3, 6, ("=One", "Two")),
        ("Case 2", 2.55, 4, ("Three",)),
    ]
    assert before.items() <= contents().items()


def test_a_row_without_times_describes_the_whole_clip(imported):
    samples = imported("vidéos", "file,caption\nCase 1.mp4,x", "--every", "2")
    assert [sample.time for sample in samples] == [0, 2, 4]


def test_every_bad_row_is_listed_and_nothing_is_written(importing):
    rows = {
        "Case 9,0,1,x": '"Case 9" not found',
        "Case 1,3,2,x": "the end (2 s) is before the start",
        "Case 1,1:00,1:01,x": "past the end of Case 1.mp4",
        "Case 1,soon,1,x": "the time 'soon'",
        "Case 1,0,1,": "the caption is empty",
        ",0,1,x": "the video is empty",
    }
    result = importing("vidéos", "video,start,end,caption\n" + "\n".join(rows))
    assert (result.status, Path("out").exists()) == (1, False)
    for number, (line, text) in enumerate(
        zip(result.err.splitlines(), rows.values(), strict=True), 2
    ):
        assert f"notes.csv, row {number}: " in line
        assert text in line


@pytest.mark.parametrize(
    ("media", "sheet", "flags", "message"),
    [
        ("vidéos", "start,caption\n0,x", (), "which video is meant"),
        ("vidéos/Case 1.mp4", "case,start,caption\nA,0,x\nB,1,y", (), "which video is meant"),
        ("vidéos", "video,caption\nCase 1,#NAME?", (), "a spreadsheet's error"),
        ("vidéos", "video,start,note\nCase 1,0,x", (), "--column caption="),
        ("vidéos", "video,Start (ms),caption\nCase 1,2,x", (), "is 'start_(ms)' the start"),
        ("vidéos", "video,caption\nCase 1,x", ("--column", "group=Patient"), "called Patient"),
        ("vidéos", "video,caption\nCase 1,x", ("--every", "0"), "--every must be"),
        ("vidéos", "video,caption\nCase 1,x", ("--test", "Case 7"), "no group 'Case 7'"),
        ("frames", "file,caption\n0001.png,x", (), "could be any of v1/0001.png, v2"),
        ("frames/v1", "file,caption\nv2/0001.png,x", (), "not found"),
        ("frames", "start,caption\n1,x", (), "--fps"),
        ("frames", "file,caption,split\nv1/0,x,train\nv1/1,x,test", (), "--split-by-sample"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_remedy(importing, media, sheet, flags, message):
    result = importing(media, sheet, *flags)
    assert result.status == 1
    assert message in result.err


def test_frames_are_found_as_a_sheet_names_them_and_not_copied(imported, films):
    sheet = "file,caption\nC:\\old\\V1\\0002.PNG,x\nv2/1.0,y\nframes/v3/0000.jpg,z"
    found = {
        s.references: (s.group, films.number(open_image(s.image)))
        for s in imported("frames", sheet)
    }
    assert found == {("x",): ("v1", 12), ("y",): ("v2", 21), ("z",): ("v3", 30)}
    assert [file.name for file in Path("out").iterdir()] == ["manifest.csv"]


def test_numbered_frames_are_found_by_time(imported):
    sheet = "video,start,end,caption\nv1,0.5,9,x\nv2,0.7,,y"
    samples = imported("frames", sheet, "--fps", "2", "--every", "0.5")
    assert [(s.id, s.time) for s in samples] == [("v1/0001", 0.5), ("v1/0002", 1), ("v2/0001", 0.5)]


def test_one_patients_videos_stay_in_one_split(imported):
    sheet = "video,Subject ID,start,caption\nCase 1,P1,0,x\nCase 2,p1,0,x\nCase 3,P2,0,x"
    imported("vidéos", sheet, "--test", "p1")
    splits = load_data("out").splits
    assert {name: [s.group for s in split] for name, split in splits.items()} == {
        "test": ["P1", "P1"],
        "train": ["P2"],
    }


def test_a_split_by_sample_is_made_only_on_request_and_with_a_warning(importing):
    result = importing("vidéos/Case 1.mp4", "start,end,caption\n0,5,x", "--split-by-sample")
    assert "inflates scores" in result.err
    assert "test: 1 caption for" in result.err


def test_subtitles_beside_the_videos_are_found(cli):
    write_text(Path("vidéos/case 1.en.vtt"), "WEBVTT\n\n00:01.000 --> 00:02.000\nOne")
    write_text(Path("vidéos/Case 3.SRT"), "1\n00:00:02,000 --> 00:00:03,000\nThree")
    result = cli("data", "import", "vidéos", "--out", "out")
    assert "left out: Case 2" in result.err
    found = [(s.group, s.time, s.references) for s in load_data("out").splits["train"]]
    assert found == [("Case 1", 1, ("One",)), ("Case 3", 2, ("Three",))]
    assert "1 frame of Case 1" in cli("data", "import", "vidéos/Case 1.mp4", "--out", "one").err


def test_borders_are_cut_alike_from_dark_frames_too_and_boxes_follow(imported):
    for number, brightness in enumerate((150, 0)):
        pixels = np.zeros((60, 100, 3), np.uint8)
        pixels[10:50, 20:80], pixels[2:5, 2:9] = brightness, 255  # The picture, and a label.
        pixels[25:35, 45:55] = 200
        Image.fromarray(pixels).save(f"frames/v1/{number:04d}.png")
    write_text(Path("labels/v1/0000.txt"), "0 0.5 0.5 0.2 0.5")
    write_text(Path("labels/v2/0001.txt"), "0 0.5 0.5 0.1 0.1")
    write_text(Path("labels/classes.txt"), "hook")
    first, dark = imported("frames", "file,caption\nv1/0,x\nv1/1,y", "--crop", "--boxes", "labels")
    assert open_image(first.image).size == open_image(dark.image).size == (60, 40)
    assert [found.box for found in first.graph.objects] == [(20, 5, 40, 35), (0, 0, 60, 40)]
    assert first.graph.image.samefile(first.image)
    assert [found.label for found in dark.graph.objects] == ["tissue"]


def test_a_folder_with_files_is_never_written_to(importing):
    write_text(Path("out/manifest.csv"), "mine")
    assert "is not empty" in importing("frames", "file,caption\nv1/0,x").err
    assert Path("out/manifest.csv").read_text() == "mine"


def test_ctrl_c_leaves_nothing_behind(importing, monkeypatch):
    def interrupt(path, rows):
        assert list(path.parent.rglob("*.jpg"))
        raise KeyboardInterrupt

    monkeypatch.setattr(run, "write_manifest", interrupt)
    assert importing("vidéos", "video,caption\nCase 1,x").status == 130
    assert sorted(path.name for path in Path().iterdir()) == ["frames", "notes.csv", "vidéos"]


def test_too_many_frames_are_refused(importing, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 100)
    assert (
        "limit of 100 frames"
        in importing("vidéos", "video,caption\nCase 1,x", "--every", "0.01").err
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on a file's size")
def test_a_write_that_is_cut_short_is_an_error(importing):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (600, before[1]))
    try:
        result = importing("vidéos/Case 1.mp4", "start,caption\n0,x")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (result.status, "out: File too large" in result.err) == (1, True)
    assert sorted(path.name for path in Path().iterdir()) == ["frames", "notes.csv", "vidéos"]


def test_the_frames_of_a_killed_import_are_removed(imported):
    script = (
        "import os, pathlib; from zoo.outputs import new_folder\n"
        "with new_folder(pathlib.Path('out')) as f: (f / 'a.jpg').touch(); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script], check=False)
    assert list(Path("out").rglob("a.jpg"))
    imported("frames", "file,caption\nv1/0,x")
    assert [file.name for file in Path("out").iterdir()] == ["manifest.csv"]


def test_frames_where_a_video_is_damaged_are_left_out(imported, films):
    film = films.write(Path("op.ts"), [n / 25 for n in range(100)], options=films.SECONDS)
    samples = imported(films.without_packet(film, 32), "start,end,caption\n0.5,4,x")
    assert [sample.time for sample in samples] == [0.5, 2.5, 3.5]
    assert "1 frames lie where the video is damaged" in imported.said


@pytest.mark.parametrize(
    "header",
    [
        "start_time,stop_time",
        "StartTime,EndTime",
        "Start (s),Stop (s)",
        "t_start,t_end",
        "onset,offset",
        "start_sec,finish_sec",
        "start_timestamp,stop_timestamp",
        "Begin Time - ss.msec,End Time - ss.msec",
        "Time In,Time Out",
    ],
)
def test_the_usual_names_of_times(imported, header):
    samples = imported("vidéos/Case 1.mp4", f"{header},narration\n1,3,x")
    assert ([sample.time for sample in samples], "column" in imported.said) == ([1, 2], False)


@pytest.mark.parametrize(
    ("header", "cell", "remedy"),
    [
        ("bis", "0:03", "end="),
        ("Duration", "2", "duration="),
        ("usage", "Test", "split="),
        ("Procedure code", "7", "group="),
        ("caption 2", "another one", "caption="),
    ],
)
def test_a_column_that_looks_meant_is_named(imported, header, cell, remedy):
    assert len(imported("vidéos/Case 1.mp4", f"start,caption,{header},age\n1,x,{cell},61")) == 1
    assert (imported.said.count("--column"), f"--column {remedy}" in imported.said) == (1, True)


def test_a_duration_gives_the_end_on_request(imported):
    sheet = "start,dur,caption\n1,2,\"['One', 'Two']\""
    samples = imported("vidéos/Case 1.mp4", sheet, "--column", "duration=dur")
    assert [(s.time, s.references) for s in samples] == [(1, ("One", "Two")), (2, ("One", "Two"))]


@pytest.mark.parametrize(
    ("times", "doubt"),
    [
        ("0.0000115741,0.0000347222", "parts of a day"),
        ("0.0007,0.0014", "parts of a day"),
        ("0,1:30:00", "the end (5400 s) is past the end"),
    ],
)
def test_times_that_a_spreadsheet_changed_are_refused(importing, times, doubt):
    result = importing("vidéos/Case 1.mp4", f"start,end,caption\n{times},x")
    assert (result.status, doubt in result.err, Path("out").exists()) == (1, True, False)


@pytest.mark.parametrize("name", ["op.mp4", "op.ts"])
def test_a_truncated_video_is_refused_though_every_row_lies_before_the_cut(importing, films, name):
    film = films.write(Path(name), [n / 25 for n in range(200)], options=films.SECONDS)
    film.write_bytes(film.read_bytes()[: film.stat().st_size * 3 // 4 | 1])
    result = importing(film, "start,caption\n1,x")
    assert (result.status, "cut short" in result.err, Path("out").exists()) == (1, True, False)


def test_blacked_out_frames_get_no_caption(imported, films):
    def picture(number):
        return films.picture(number) * (number not in (2, 3))

    film = films.write(Path("op.mp4"), range(6), picture=picture)
    assert [s.time for s in imported(film, "start,end,caption\n0,5,x")] == [0, 1, 4]
    assert "2 blank frames" in imported.said


def test_names_that_state_their_time_need_no_rate(imported):
    for number in range(3):
        Path(f"frames/v1/{number:04d}.png").rename(f"frames/v1/t{number * 1.5}s.png")
    samples = imported("frames/v1", "start,end,caption\n1.5,9,x", "--every", "1.5")
    assert [(s.id, s.time) for s in samples] == [("t1.5s", 1.5), ("t3.0s", 3)]


ODD_NAMES = ["renamed"] + ["a\\b", os.fsdecode(b"M\xfcller")] * (sys.platform == "linux")


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
def test_corrections_find_their_video_under_any_name(imported, films, name):
    film = films.write(Path("op.mp4"), range(6), picture=lambda n: films.picture(100 + n))
    row = f"1,fp-{fingerprint([film])},case-1a2b3c4d,2,4,x"
    film.rename(f"vidéos/{name}.mp4")
    samples = imported("vidéos", f"format_version,fingerprint,group,start,end,caption\n{row}")
    assert [films.number(open_image(s.image)) for s in samples] == [102, 103]
    assert "column" not in imported.said


def test_corrections_of_another_recording_are_refused(importing):
    result = importing("vidéos/Case 1.mp4", f"fingerprint,start,caption\nfp-{'0' * 32},1,x")
    assert (result.status, "of another recording" in result.err) == (1, True)


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
@pytest.mark.parametrize("suffix", [".png", ".json"])
def test_corrections_find_frames_and_graphs_by_content(imported, name, suffix):
    content = (
        json.dumps(SCENE).encode() if suffix == ".json" else Path("frames/v1/0000.png").read_bytes()
    )
    Path("still").mkdir()
    for number in (1, 2):
        (file := Path(f"still/{name}{number}{suffix}")).write_bytes(content)
    rows = "".join(f"fp-{fingerprint([file])},c,{n},word {n}\n" for n in (7, 8))
    samples = imported("still", f"fingerprint,group,time,caption\n{rows}")
    assert [(s.time, s.references) for s in samples] == [(7, ("word 7",)), (8, ("word 8",))]
    if suffix == ".json":
        assert samples[0].graph == read_graph(file)
    else:
        assert samples[0].image.read_bytes() == content


@pytest.mark.skipif(sys.platform != "linux", reason="needs a name that is not UTF-8")
def test_corrections_that_name_their_video_still_import(imported):
    Path("vidéos/Case 2.mp4").rename(os.fsdecode("vidéos/M".encode() + b"\xfcller.mp4"))
    sheet = (
        '\ufeff"video","start","end","caption"\r\n"M?ller.mp4","00:00:01.000","00:00:02.000"," =x"'
    )
    assert [(s.group, s.time, s.references) for s in imported("vidéos", sheet)] == [
        ("Müller", 1, ("=x",))
    ]

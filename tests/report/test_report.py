import json
import shutil
import weakref
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import ImageOps

import zoo
from films import Films
from report.scripted import AWKWARD, GUESS, frames, holds_a_picture, scripted
from support import SCENE
from zoo.data.images import open_image
from zoo.report.formats import FORMATS
from zoo.report.report import FLATTERED, UNGUARDED
from zoo.report.wording import clock, lasting, stamp
from zoo.video import reader as video

WORDED = ("report.html", "report.md", "report.vtt")


@pytest.fixture(scope="module")
def model(tiny_run):
    return zoo.load(tiny_run, precision="fp32")


@pytest.fixture(scope="module")
def report(model, graphs):
    return model.report(graphs, fps=1, window=0)


def key_frames(folder):
    return [open_image(file) for file in folder.glob("private/frames/*")]


def by_second(report):
    return [s.supported for s in report.segments for _ in range(round(s.seconds))]


def test_without_smoothing_each_second_has_its_frames_caption(model, report, samples):
    texts = [caption.text for caption in model.caption(samples)]
    assert by_second(report) == texts
    assert 1 < len(report.segments) < len(samples)
    seconds = report.to_json()["seconds_by"]
    assert seconds["instrument"]["suction"] == sum("a suction" in text for text in texts) > 0
    cutting = [s for name, s in seconds["action"].items() if "scissors: cut" in name]
    assert cutting == [sum("cutting" in text for text in texts)]


def test_key_frames_carry_the_graphs_boxes(report, samples):
    for segment in report.segments:
        assert segment.start <= segment.key_frame.time < segment.end
        graph = samples[int(segment.key_frame.time)].graph
        assert [box for _, box in segment.key_frame.objects] == graph.unit_boxes()


def test_detected_boxes_are_shown_and_the_backbone_sees_each_frame_once(image_run, clip):
    model, rows, hook = zoo.load(image_run), [], ("hook", (0.1, 0.2, 0.3, 0.4))
    model.network.feature.backbone.register_forward_hook(lambda _, x, y: rows.append(len(y)))
    model.network.feature.register_forward_hook(
        lambda _, x, found: replace(found, objects=[[hook]] * len(found.tokens))
    )
    assert model.report(clip).segments[0].key_frame.objects == (hook,)
    assert sum(rows) == 10


def test_a_video_gives_four_files_that_say_what_they_are(cli, image_run, clip, tmp_path):
    result = cli("report", image_run, clip, "--out", tmp_path)
    assert (result.status, result.out.split()) == (0, [str(tmp_path / name) for name in FORMATS])
    for name in FORMATS:
        text = (tmp_path / name).read_text()
        assert "Not for clinical use" in text
        assert "synthetic" in text
    document = json.loads((tmp_path / "report.json").read_text())
    segments = document["segments"]
    assert (document["frames"], segments[0]["start"], segments[-1]["end"]) == (12, 0, 11.6)
    assert [(s["start"], s["end"]) for s in segments if s["status"] == "blank"] == [(4, 6)]
    with av.open(str(tmp_path / "report.vtt")) as subtitles:
        cues = [(p.pts, p.pts + p.duration) for p in subtitles.demux() if p.size]
    assert cues == [(round(s["start"] * 1000), round(s["end"] * 1000)) for s in segments]


def test_a_truncated_video_gives_the_report_so_far_and_then_fails(cli, image_run, clip, tmp_path):
    cut = tmp_path / "cut.mp4"
    cut.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    result = cli("report", image_run, cut, "--out", tmp_path)
    document = json.loads((tmp_path / "report.json").read_text())
    assert (result.status, document["truncated"]) == (1, True)
    assert 4 < document["segments"][-1]["end"] < 11
    assert "cut short" in result.err
    assert all("cut short" in (tmp_path / name).read_text() for name in FORMATS)


def test_frames_are_let_go(image_run, clip, monkeypatch):
    alive, counts, decode = weakref.WeakValueDictionary(), [], video.Recording.frames_every

    def watched(*given):
        for frame in decode(*given):
            alive[frame.time] = frame.image
            counts.append(len(alive))
            yield frame

    monkeypatch.setattr(video.Recording, "frames_every", watched)
    zoo.load(image_run).report(clip, every=0.2, batch_size=4, beam=1)
    assert len(counts) == 58
    assert max(counts) < 24


def test_a_gap_and_a_bad_frame_are_reported_and_the_rest_go_on(model, graphs, tmp_path):
    folder = shutil.copytree(graphs, tmp_path / "graphs")
    (folder / "0003.json").write_text("{")
    for second in (10, 11, 12):
        (folder / f"00{second}.json").unlink()
    with pytest.warns(zoo.ZooWarning, match="0003.json"):
        report = model.report(folder, fps=1)
    spans = {total.name: total.spans for total in report.coverage}
    assert spans == {
        "described": ((0, 3), (4, 10), (13, 32)),
        "unreadable": ((3, 4),),
        "gap": ((10, 13),),
    }


def test_a_calibrated_model_reports_what_it_stands_by(cli, tiny_run, graphs, samples, tmp_path):
    folder = shutil.copytree(tiny_run, tmp_path / "model")
    result = cli("calibrate", folder, "--data", "demo", "--precision", "fp32")
    assert result.status == 0, result.err
    model = zoo.load(folder, precision="fp32")
    for wanted in (None, 0.99):
        report = model.report(graphs, fps=1, window=0, batch_size=32, min_precision=wanted)
        said = model.caption(samples, min_precision=wanted)
        assert by_second(report) == [caption.supported for caption in said]
    silent = model.report(graphs, tmp_path / "out", fps=1, min_confidence=1)
    assert ([s.status for s in silent.segments], silent.instruments) == (["uncertain"], [])
    assert not any("is cutting" in (tmp_path / "out" / name).read_text() for name in FORMATS)

    model.config = model.config.model_copy(update={"facts": None})
    own = [caption.text for caption in model.caption(samples)]
    assert by_second(model.report(graphs, fps=1, window=0, batch_size=32)) == own
    assert "" in own
    assert "" not in by_second(model.report(graphs, fps=1, min_confidence=0))


def test_only_supported_words_are_shown_and_a_total_includes_what_is_more_specific(tmp_path):
    report = scripted("hhhhhDDDDD?????").report(frames(15), tmp_path, fps=1)
    segments = report.to_json()["segments"]
    assert [s["supported"] for s in segments] == [s.text for s in report.segments]
    assert [(s["status"], s["text"], s["guess"]) for s in segments] == [
        ("described", "a hook is dissecting", GUESS),
        ("described", "a hook is dissecting the cystic duct", GUESS),
        ("uncertain", "", ""),
    ]
    [fact] = segments[0]["facts"]
    assert list(fact.values()) == ["hook", "dissect", None, pytest.approx(0.9 * 0.8)]
    assert report.to_json()["seconds_by"]["action"] == {
        "hook: dissect": 10,
        "hook: dissect cystic duct": 5,
    }
    assert json.loads((tmp_path / "report.json").read_text()) == report.to_json()
    for name in WORDED:
        text = (tmp_path / name).read_text()
        assert ("a hook is dissecting" in text, "liver" in text) == (True, False)
    assert "About 80 in 100" in (tmp_path / "report.md").read_text()


def test_a_higher_precision_says_less():
    report = scripted("DDDD").report(frames(4), fps=1, min_precision=0.9)
    assert [segment.supported for segment in report.segments] == ["a hook is in view"]
    assert (report.settings.min_probability, report.measured_precision) == (0.85, 0.95)


@pytest.mark.parametrize("calibrated", [True, False])
@pytest.mark.parametrize("window", [0, 7, 120])
def test_an_unfamiliar_frame_is_never_described_or_key_frames(tmp_path, calibrated, window):
    script = "UUhhhUhhh???U?DDU"
    model = scripted(script, calibrated)
    report = model.report(frames(len(script)), tmp_path, fps=1, window=window)
    statuses = [s.status for s in report.segments for _ in range(s.frames)]
    assert [status == "unfamiliar" for status in statuses] == [mark == "U" for mark in script]
    assert {(s.text, s.key_frame) for s in report.segments if s.status == "unfamiliar"} == {
        ("", None)
    }
    assert {script[Films.number(picture)] for picture in key_frames(tmp_path)} > {"h"}
    assert "U" not in {script[Films.number(picture)] for picture in key_frames(tmp_path)}


def test_a_model_that_lacks_the_test_for_unfamiliar_pictures_says_so(report):
    model = scripted("hh")
    assert model.report(frames(2), fps=1).caveats == ()
    model.config = model.config.model_copy(update={"familiarity": None})
    assert model.report(frames(2), fps=1).caveats == (UNGUARDED,)
    assert UNGUARDED not in report.caveats


def test_a_calibration_on_training_videos_is_not_passed_off_as_a_fair_one():
    model = scripted("hh")
    model.config = model.config.described(calibration_seen="trained on 1 group")
    assert model.report(frames(2), fps=1).caveats == (FLATTERED,)


def test_without_frames_the_same_is_said_and_no_picture_is_kept(cli, image_run, clip, tmp_path):
    assert cli("report", image_run, clip, "--out", tmp_path).status == 0
    before = (tmp_path / "report.vtt").read_text()
    assert key_frames(tmp_path)
    assert cli("report", image_run, clip, "--out", tmp_path, "--no-frames").status == 0
    assert (tmp_path / "report.vtt").read_text() == before
    files = filter(Path.is_file, tmp_path.rglob("*"))
    assert not [file for file in files if holds_a_picture(file)]


def test_a_frames_own_notes_are_not_key_frames(tmp_path):
    frames(1)[0].save(tmp_path / "0.jpg", comment="P0412 Doe")
    assert b"Doe" not in scripted("h").report(tmp_path, fps=1).pictures[0]


@pytest.mark.parametrize("form", ["video", "folder", "frames"])
def test_crop_gives_the_model_and_the_page_the_picture_alone(tmp_path, films, form):
    barred = [ImageOps.expand(frame, (32, 0)) for frame in frames(256)[-4:]]
    source = iter(barred) if form == "frames" else tmp_path
    for place, frame in enumerate(barred):
        frame.save(tmp_path / f"{place}.png")
    if form == "video":
        source = films.write(tmp_path / "op.mp4", range(4), picture=lambda k: np.array(barred[k]))
    fps = None if form == "video" else 1
    report = scripted("hhcc").report(source, tmp_path / "out", fps=fps, window=0, crop=True)
    assert [segment.facts[0].instrument for segment in report.segments] == ["hook", "clipper"]
    assert {picture.size for picture in key_frames(tmp_path / "out")} == {(96, 48)}


def test_any_iterable_is_read_in_order_even_from_one_buffer():
    def camera():
        buffer = frames(1)[0]
        for frame in frames(8):
            buffer.paste(frame)
            yield buffer

    model = scripted("hhhhcccc")
    report = model.report(camera(), fps=2, window=0)
    assert [(s.start, s.end) for s in report.segments] == [(0, 2), (2, 4)]
    assert model.report(frames(8), fps=2, every=1).frames == 4
    assert model.report(np.stack(frames(8)), fps=2, window=0).segments == report.segments


def test_the_frames_of_a_camera_that_fails_are_written_before_its_error(tmp_path):
    def camera():
        yield from frames(5)
        raise ConnectionError("the cable of P0412 was pulled")

    with pytest.warns(zoo.ZooWarning), pytest.raises(ConnectionError) as raised:
        scripted("hhhcc").report(camera(), tmp_path, fps=1, window=0)
    document = json.loads((tmp_path / "report.json").read_text())
    assert document == raised.value.report.to_json()
    assert [(s["end"], s["supported"]) for s in document["segments"]] == [
        (3, "a hook is dissecting"),
        (5, "a clipper is in view"),
    ]
    assert (document["truncated"], "P0412" in str(document)) == (True, False)


@pytest.mark.parametrize(("fps", "window"), [(1, 7), (1 / 3, 7), (1 / 4, 0), (1 / 30, 0)])
def test_smoothing_is_claimed_only_where_it_happens(tmp_path, fps, window):
    report = scripted("hhhhchhhh").report(frames(9), tmp_path, fps=fps)
    assert (report.settings.window, len(report.segments)) == (window, 1 if window else 3)
    for name in WORDED[:2]:
        assert ("smoothed over" in (tmp_path / name).read_text()) == bool(window)


def test_chapters_begin_where_the_instruments_change():
    script = "hhhhDDDD" * 12 + "ccccCCCC" * 2 + "hhhhDDDD" * 6 + "U" * 20
    chapters = scripted(script).report(frames(len(script)), fps=1, frames=False).chapters
    assert [(chapter.start, chapter.end, chapter.title) for chapter in chapters] == [
        (0, 96, "Hook"),
        (96, 112, "Clipper"),
        (112, 160, "Hook"),
        (160, 180, "Mostly unfamiliar"),
    ]


def test_mistakes_are_named(model, clip, graphs, samples, tmp_path):
    for source, options, message in [
        (clip, {}, "clip.mp4: not a scene graph"),
        (samples[0].image.parent, {"fps": 1}, "None of the 32 frames"),
        (samples[0].image, {}, "zoo caption"),
        (tmp_path / "absent.mp4", {}, "no such video"),
        (clip, {"fps": 25}, "--every"),
        (graphs, {"crop": True}, "--crop"),
        (graphs, {"min_precision": 0.9}, "zoo calibrate"),
        ([], {"fps": 1}, "No frames"),
        (frames(1)[0], {}, "several frames"),
        (frames(2), {"numbered": True}, "for a folder"),
        (frames(2), {}, "Give fps="),
        (graphs, {"frames": False, "embed_frames": True}, "Choose one"),
        (graphs, {"fps": 0}, "--fps"),
        (graphs, {"window": float("nan")}, "--window"),
        (graphs, {"min_confidence": 80}, "from 0 to 1"),
    ]:
        with pytest.raises(zoo.ZooError, match=message):
            model.report(source, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_one_frame_is_not_called_frames(tmp_path):
    scripted("h").report(frames(1), tmp_path, fps=1)
    assert ". 1 frame from 0:00" in (tmp_path / "report.md").read_text()


def test_times_as_text():
    assert [clock(t) for t in (0, 10, 65.5, 600, 7265)] == [
        "0:00",
        "0:10",
        "1:05.5",
        "10:00",
        "2:01:05",
    ]
    assert stamp(3599.9996) == "01:00:00.000"
    lengths = [lasting(t) for t in (0.5, 10, 59.7, 130, 600, 3599, 4320)]
    assert lengths == ["0.5 s", "10 s", "1 min", "2 min 10 s", "10 min", "1 h", "1 h 12 min"]


def test_text_stays_text_in_markdown(awkward):
    tokens = MarkdownIt().enable("table").parse((awkward / "report.md").read_text())
    runs = [[(c.type, c.content) for c in token.children] for token in tokens if token.children]
    assert [("text", " ".join(AWKWARD.split()))] in runs


@pytest.mark.parametrize("calibrated", [True, False])
def test_smoothing_puts_no_instrument_into_a_graph_that_lacks_it(calibrated):
    model = zoo.load("sgt-nephrectomy")
    if not calibrated:
        model.config = model.config.model_copy(update={"facts": None, "min_confidence": 0.0})
    kidney, forceps = SCENE["objects"][0], SCENE["objects"][1] | {"label": "bipolar_forceps"}
    held, bare = (SCENE | {"objects": objects} for objects in ([kidney, forceps], [kidney]))
    report = model.report([held] * 4 + [bare] + [held] * 4, fps=1)
    assert ["bipolar" in text for text in by_second(report)] == [True] * 4 + [False] + [True] * 4
    assert report.segments[1].status == "uncertain"

"""A report that was stopped carries on, and ends as an unbroken one does."""

import os
import threading
from dataclasses import fields

import numpy as np
import pytest
import torch

from films import Films
from report.scripted import Scripted, frames, scripted
from zoo.data.images import open_image
from zoo.data.neighbours import Neighbours
from zoo.model.captions import Caption
from zoo.report import resume
from zoo.report.folder import JOURNAL
from zoo.video.decoding import Decoding

SCRIPT, SECONDS = "hhhhhDDDDD???CCCCCCUUhhhhhcccc", 30


class Watched(Scripted):
    """It notes the frames that it is asked about, and speaks of the earliest neighbour."""

    def answer(self, batch, search, count, generator):
        numbers = [[Films.number(open_image(n.sample.image)) for n in w] for w in batch.windows]
        self.asked += [Films.number(open_image(sample.image)) for sample in batch.samples]
        return [self._answer(self.script[min(near) % len(self.script)]) for near in numbers]


def watched(neighbours=None):
    model = scripted(SCRIPT)
    model.network.__class__, model.network.asked = Watched, []
    model.feature.neighbours = neighbours
    return model


def stop(model, source, out, at=21, **options):
    def progress(done, _):
        if done == at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.report(source, out, progress=progress, batch_size=2, **options)
    done, model.network.asked = model.network.asked, []
    return done


def written(out):
    return {f.relative_to(out): f.read_bytes() for f in out.rglob("*") if f.is_file()}


@pytest.fixture
def video(films, tmp_path):
    return films.write(tmp_path / "P0412_Doe.mp4", range(SECONDS), options={"g": "4"})


@pytest.mark.parametrize("neighbours", [None, Neighbours(before=3, after=2)])
def test_a_stopped_report_ends_as_an_unbroken_one(video, tmp_path, neighbours):
    model = watched(neighbours)
    last = stop(model, video, tmp_path / "r")[-1]
    assert [entry.name for entry in (tmp_path / "r").iterdir()] == ["private"]
    model.report(video, tmp_path / "r", batch_size=2)
    assert last > 8
    assert model.network.asked[0] == (last - 5 if neighbours else last - 1)
    model.report(video, tmp_path / "whole", batch_size=2)
    assert written(tmp_path / "r") == written(tmp_path / "whole")


def test_decoding_beside_a_small_network_changes_nothing_and_leaves_nothing(video, tmp_path):
    model, cores, running = (
        watched(Neighbours(3, 2)),
        torch.get_num_threads(),
        threading.enumerate(),
    )
    model.report(video, tmp_path / "in turn", batch_size=2)
    model.feature.cheap = True
    torch.set_num_threads(4)
    try:
        stop(model, video, tmp_path / "r")
        assert torch.get_num_threads() == 4
        seen = set()
        options = {"batch_size": 2, "progress": lambda *_: seen.add(torch.get_num_threads())}
        model.report(video, tmp_path / "r", **options)
    finally:
        torch.set_num_threads(cores)
    assert seen == {2}
    assert set(threading.enumerate()) <= set(running)
    assert written(tmp_path / "r") == written(tmp_path / "in turn")


@pytest.mark.parametrize("spoil", [lambda b: b[:-7], lambda b: b[:-40] + bytes(99)])
def test_a_cut_off_record_is_made_again_and_a_second_stop_is_survived(video, tmp_path, spoil):
    model, journal = watched(), tmp_path / "r" / JOURNAL
    stop(model, video, tmp_path / "r", at=12)
    journal.write_bytes(spoil(journal.read_bytes()))
    assert stop(model, video, tmp_path / "r", at=26)[0] > 0
    model.report(video, tmp_path / "r", batch_size=2)
    assert model.network.asked[0] > 12
    model.report(video, tmp_path / "whole")
    assert written(tmp_path / "r") == written(tmp_path / "whole")


@pytest.mark.parametrize("change", ["recording", "weights", "setting", "version"])
def test_nothing_is_taken_up_after_a_change(video, tmp_path, change, monkeypatch):
    model = watched()
    stop(model, video, tmp_path / "r")
    if change == "recording":
        os.utime(video, (0, 0))
    elif change == "weights":
        next(iter(model.network.state_dict().values())).add_(0.001)
    elif change == "version":
        monkeypatch.setattr(resume, "FORMAT_VERSION", 2)
    model.report(video, tmp_path / "r", min_precision=0.9 if change == "setting" else None)
    assert model.network.asked == list(range(SECONDS))


def test_the_journal_keeps_no_picture_that_a_report_would_not(video, tmp_path):
    def pictured(**options):
        stop(watched(), video, tmp_path / "r", at=SECONDS - 1, **options)
        with (tmp_path / "r" / JOURNAL).open("rb") as file:
            kept = [resume._restored(record["frame"]) for record in list(resume._read(file))[1:]]
        return {frame.status for frame in kept if frame.picture}, {frame.status for frame in kept}

    judged = {"described", "uncertain"}
    assert pictured() == (judged, {*judged, "unfamiliar"})
    assert pictured(frames=False) == (set(), {*judged, "unfamiliar"})
    assert b"/9j/" not in (tmp_path / "r" / JOURNAL).read_bytes()  # JPEG, in Base64.


def test_chapters_with_damage_before_the_stop_are_reported_alike(films, tmp_path):
    whole = films.write(tmp_path / "a.ts", np.arange(250) / 25, options=Films.SECONDS)
    (tmp_path / "v").mkdir()
    Films.without_packet(whole, 60).rename(tmp_path / "v" / "case1_001.ts")
    whole.rename(tmp_path / "v" / "case1_002.ts")
    model = watched()
    with pytest.warns(match="damaged at 2"):
        model.report(tmp_path / "v", tmp_path / "whole", every=0.5)
    model.feature.cheap = True
    stop(model, tmp_path / "v", tmp_path / "r", at=38, every=0.5)
    with pytest.warns(match="damaged at 2"):
        model.report(tmp_path / "v", tmp_path / "r", every=0.5, batch_size=2)
    assert len(model.network.asked) < 20
    assert written(tmp_path / "r") == written(tmp_path / "whole")


def test_every_field_of_a_caption_comes_back():
    caption = scripted("D").caption(frames(1)[0])
    again = resume._restored(resume._plain(caption))
    for field in fields(Caption):
        np.testing.assert_equal(getattr(again, field.name), getattr(caption, field.name))
    array = resume._restored(resume._plain(np.float16([[0.1, 7]])))
    assert array.dtype == np.float16
    assert array.tolist() == np.float16([[0.1, 7]]).tolist()


@pytest.mark.parametrize(
    ("suffix", "codec"), [(".mp4", "libx264"), (".ts", "libx264"), (".avi", "mpeg4")]
)
def test_what_is_done_is_not_decoded_again(films, tmp_path, monkeypatch, suffix, codec):
    options = {**Films.SECONDS, "bf": "2"}
    video = films.write(tmp_path / f"v{suffix}", np.arange(250) / 25, codec, options)
    model, decoded, decode = watched(), [], Decoding._decode
    stop(model, video, tmp_path / "r", at=39, every=0.25)
    monkeypatch.setattr(Decoding, "_decode", lambda *given: decoded.append(1) or decode(*given))
    model.report(video, tmp_path / "r", every=0.25, batch_size=2)
    assert len(decoded) < 125
    model.report(video, tmp_path / "whole", every=0.25)
    assert written(tmp_path / "r") == written(tmp_path / "whole")

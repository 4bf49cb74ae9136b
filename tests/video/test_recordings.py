import json

import pytest

import zoo
from zoo import ZooError
from zoo.video.frames import open_footage

TWO_SECONDS = [n / 25 for n in range(50)]


def footage(source, **options):
    return open_footage(source, frozenset({".png"}), None, None, False, **options)


@pytest.fixture
def folder_of(tmp_path, films):
    def write(names):
        for n, name in enumerate(names.split(",")):
            film = tmp_path / "case" / f"{name}.mp4"
            films.write(film, TWO_SECONDS, picture=lambda k, n=n: films.picture(100 * n + k))
        return tmp_path / "case"

    return write


@pytest.mark.parametrize("names", ["case1_001,case1_002", "Doe,Doe part 2", "GOPR0413,GP010413"])
def test_chapters_are_one_operation(folder_of, films, names):
    found = footage(folder_of(names))
    shown = [(time, films.number(image)) for time, image in found.frames]
    assert (shown, found.duration) == ([(0, 0), (1, 25), (2, 100), (3, 125)], 4)
    assert found.warnings() == []


@pytest.mark.parametrize(
    "names",
    ["case1,case2", "00000,00001", "case_001,case_002", "a1_001,a1_002,a2_001", "a1_001,a1_003"],
)
def test_other_videos_are_joined_only_on_request(folder_of, names):
    with pytest.raises(ZooError, match="--chapters"):
        footage(folder := folder_of(names))
    assert footage(folder, chapters=True).duration == 2 * len(names.split(","))


def test_what_lies_beside_the_source_is_named(folder_of):
    folder = folder_of("case1_001,case1_002")
    assert "one of 2 chapters" in footage(folder / "case1_001.mp4").warnings()[0]
    (folder / "1.png").touch()
    with pytest.raises(ZooError, match="both frames and video"):
        footage(folder)
    assert "--chapters" in open_footage(folder, frozenset({".png"}), None, 1, False).warnings()[0]


def test_a_report_runs_past_damage_and_marks_its_second(tmp_path, films):
    film = films.write(tmp_path / "Doe/op.ts", [n / 25 for n in range(100)], options=films.SECONDS)
    films.without_packet(film, frame=35).replace(film)
    with pytest.warns(zoo.ZooWarning, match=r"op\.ts: .* damaged at 1\.\d-2\.0 s"):
        report = zoo.load("sgt-cholecystectomy").report(film)
    lost = [(s.start, s.end) for s in report.segments if s.status == "unreadable"]
    assert (lost, report.segments[-1].end, report.truncated) == ([(1, 2)], 4, False)
    assert "Doe" not in json.dumps(report.to_json())

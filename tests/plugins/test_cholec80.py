from collections import Counter

import pytest
from PIL import Image

from zoo import ZooError
from zoo.data.images import open_image
from zoo.data.sample import PhaseSpan
from zoo.files import write_text
from zoo.importers.datasets import load_data

ROWS = "".join(
    f"{n}\t{'Preparation' if n < 30 else 'GallbladderRetraction'}\r\n" for n in range(76)
)


@pytest.fixture
def copy(tmp_path, films):
    """A synthetic look-alike of the makers' release."""
    for number in (1, 41):
        name = f"video{number:02d}"
        write_text(tmp_path / f"phase_annotations/{name}-phase.txt", f"Frame\tPhase\r\n{ROWS}")
        films.write(
            tmp_path / f"videos/{name}.mp4",
            [n / 25 for n in range(75)],
            picture=lambda n, number=number: films.picture(10 * number + n),
        )
    tools = "Frame\tGrasper\tSpecimenBag\n0\t0\t0\n25\t1\t1\n"
    write_text(tmp_path / "tool_annotations/video01-tool.txt", tools)
    return tmp_path


def test_the_makers_layout_gives_a_frame_a_second(copy, films):
    write_text(copy / "phase_lengths.csv", "video,phase,start,end\n42,ClippingCutting,0,9\n")
    data = load_data(copy, labels="phases")
    assert [
        (films.number(open_image(s.image)), s.time, s.phase, s.instruments)
        for s in data.split("train")
    ] == [
        (10, 0, "preparation", ()),
        (35, 1, "preparation", ("grasper", "specimen_bag")),
        (60, 2, "gallbladder_extraction", None),
    ]
    assert [films.number(open_image(s.image)) for s in data.split("test")] == [410, 435, 460]
    assert data.timelines == {"video42": (PhaseSpan("clipping_and_cutting", 0, 9),)}


def test_squashed_frames_are_stretched_back(copy):
    (copy / "videos/video01.mp4").unlink()
    (copy / "frames/video01").mkdir(parents=True)
    Image.new("RGB", (250, 250)).save(copy / "frames/video01/000050.jpg")
    (sample,) = load_data(copy, labels="phases").split("train")
    assert (open_image(sample.image).size, sample.time) == ((448, 252), 2)


@pytest.mark.parametrize(
    ("row", "message"), [("76\tLunch", "line 78: expected"), ("500\tPreparation", "lasts 3 s")]
)
def test_phases_that_do_not_fit_the_video_are_refused(copy, row, message):
    write_text(copy / "phase_annotations/video01-phase.txt", f"Frame\tPhase\n{ROWS}{row}")
    with pytest.raises(ZooError, match=message):
        load_data(copy, labels="phases")


def test_cholect50_has_the_same_phases(real_data):
    data = load_data(real_data("cholect50"))
    phases = Counter(sample.phase for sample in data.split("test"))
    assert data.split("test")[0].phase == "preparation"
    assert phases.keys() <= set(data.phases)
    assert data.phases[1:3] == ("calot_triangle_dissection", "clipping_and_cutting")

from pathlib import Path

import pytest
from PIL import Image

from zoo import ZooError
from zoo.data.images import open_image
from zoo.files import write_text
from zoo.importers.datasets import fingerprint, load_data
from zoo.video import fingerprints

pytestmark = pytest.mark.filterwarnings("ignore:.*manifest.csv")
BY_FRAME = "Frame\tPhase\n" + "".join(
    f"{number}\t{'Preparation' if number < 60 else 'ClippingCutting'}\n" for number in range(101)
)


@pytest.fixture(autouse=True)
def film(tmp_path, monkeypatch, films):
    monkeypatch.chdir(tmp_path)
    return films.write(Path("videos/video01.mp4"), [n / 25 for n in range(100)])


def timeline(samples):
    return [(sample.time, sample.phase) for sample in samples]


@pytest.mark.parametrize("flags", [(), ("--fps", "25"), ("--column", "start=Frame")])
def test_a_row_for_each_frame_gives_a_frame_a_second(imported, film, films, flags):
    samples = imported(film, BY_FRAME, *flags)
    assert [(films.number(open_image(s.image)), s.time, s.phase) for s in samples] == [
        (0, 0, "preparation"),
        (25, 1, "preparation"),
        (50, 2, "preparation"),
        (75, 3, "clipping_and_cutting"),
    ]
    assert len(list(Path("out").rglob("*.jpg"))) == 4


def test_labels_by_frame_number_can_be_captions(imported, film):
    samples = imported(film, BY_FRAME, "--column", "caption=Phase", "--every", "3")
    assert [(s.time, s.references, s.phase) for s in samples] == [
        (0, ("Preparation",), None),
        (3, ("ClippingCutting",), None),
    ]


def test_a_folder_of_phase_files_finds_its_videos_or_their_frames(cli, films):
    for name in ("video01", "video02"):
        write_text(Path(f"phases/{name}-phase.txt"), BY_FRAME)
        Path("frames", name).mkdir(parents=True)
        for number in (0, 80):
            Image.fromarray(films.picture(number)).save(f"frames/{name}/{number:06d}.png")
    command = ("data", "import", "frames", "--captions", "phases", "--out", "out")
    assert cli(*command).err.count("add --fps") == 2
    assert cli(*command, "--fps", "25").status == 0
    expected = [(0, "preparation"), (3.2, "clipping_and_cutting")]
    assert timeline(load_data("out", labels="phases").split("train")) == expected * 2


@pytest.mark.parametrize(
    "sheet",
    [
        "start,end,phase\n0,2,Port placement\n2,4,HerniaSac",
        "time,Phase\n0:00,port-placement\n0:02,hernia_sac",
        "start_frame,end_frame,phase\n0,49,PortPlacement\n50,99,Hernia sac",
        "First frame,Last frame,phase\n0,50,PortPlacement\n50,100,Hernia sac",
        "fingerprint,start,end,phase\nfp-{0},0,2,port_placement\nfp-{0},2,4,hernia_sac",
    ],
)
def test_each_way_to_time_phases_gives_the_same_frames(imported, film, sheet):
    samples = imported("videos", sheet.format(fingerprints.fingerprint([film])))
    assert timeline(samples) == list(enumerate(["port_placement"] * 2 + ["hernia_sac"] * 2))
    assert load_data("out", labels="phases").phases == ("port_placement", "hernia_sac")
    with pytest.raises(ZooError, match="has phases but no captions"):
        load_data("out")


def test_a_captioned_frame_gets_the_phase_in_which_it_lies(imported, film):
    imported(film, "start,end,caption,phase\n0,2,,a\n1.5,,One,\n3,,Two,")
    captioned = load_data("out").split("train")
    assert timeline(captioned) == [(1.5, "a"), (3, None)]
    assert [s.time for s in load_data("out", labels="phases").split("train")] == [0, 1, 1.5]
    assert fingerprint(captioned) != fingerprint(captioned, phases=True)


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("start,end,phase\n0,3,a\n1.5,4,b", "overlaps"),
        ("frame,phase\n0,a\nn/a,a\n50.0,b", "row 3: the frame number 'n/a'"),
        ("frame,phase\n0,a\n,a\n50,b", "row 3: the frame number is empty"),
        ("frame,phase\n0,a\n25,\n50,b", "row 3: the phase is empty"),
        ("start,end,phase\n0,3,#REF!", "a spreadsheet's error"),
        ("frame,phase\n0,a\n1,a\n2,b\n3,b\n4,b", "numbered as --fps"),
        ("frame,phase\n0,a\n100,a\n200,b", "numbered as --fps"),
    ],
)
def test_phases_that_do_not_fit_are_refused(importing, film, sheet, message):
    result = importing(film, sheet)
    assert (result.status, message in result.err) == (1, True)

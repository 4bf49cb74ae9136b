from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from zoo.data.images import open_image
from zoo.data.manifest import inspect_manifest
from zoo.files import digest, write_text

pytestmark = pytest.mark.filterwarnings("ignore:.*manifest.csv")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frames(names):
    """Write the frames, and return a sheet of them."""
    for name in names:
        Path("frames", name).parent.mkdir(parents=True, exist_ok=True)
        Image.linear_gradient("L").resize((40, 30)).save(f"frames/{name}.png")
    return "file,caption\n" + "".join(f"{name}.png,x\n" for name in names)


def placed(imported, key="id"):
    return {getattr(s, key): name for name, split in imported.splits.items() for s in split}


@pytest.mark.parametrize(
    "stated",
    [
        {"train/a": "train", "val/a": "val", "test/a": "test"},
        {"images/Training/v1/a": "train", "images/Test/v2/a": "test", "images/Test/v3/a": "test"},
        {"train2017/a": "train", "train2017/b": "train", "val2017/c": "val"},
        {"v1/a": "train", "v2/a": "train", "v3/a": "train", "test set/a": "test"},
    ],
)
def test_folders_that_name_splits_are_kept(imported, stated):
    imported("frames", frames(stated))
    assert placed(imported) == stated


def test_a_flag_overrules_only_its_own_split(imported):
    imported("frames", frames(["train/v1/a", "train/v2/a", "test/v3/a"]), "--val", "train/v2")
    assert placed(imported) == {"train/v1/a": "train", "train/v2/a": "val", "test/v3/a": "test"}
    assert "1 frames are not in the split that their folders give them" in imported.said


def test_one_video_under_two_splits_is_put_in_one(imported):
    imported("frames", frames(["train/v1/a", "train/v1/b", "test/v1/c", "test/v2/d"]))
    assert placed(imported, "group") == {"v1": "train", "test/v2": "test"}


def test_frames_in_one_folder_are_grouped_by_the_video_in_their_names(imported):
    imported("frames", frames([f"case{c}_{n:04d}" for c in (1, 2, 3) for n in range(3)]))
    assert sorted(placed(imported, "group")) == ["case1", "case2", "case3"]


@pytest.mark.parametrize("by_sample", [False, True])
def test_an_export_that_splits_a_video_is_followed_only_on_request(imported, by_sample):
    stated = {"v1/a": "train", "v1/b": "train", "v1/c": "test", "v2/d": "test"}
    for name, split in stated.items():
        write_text(Path(f"export/labels/{split}/{name}.txt"), "0 .5 .5 .2 .2")
    write_text(Path("export/data.yaml"), "names: [hook]")
    imported("frames", frames(stated), "--boxes", "export", *["--split-by-sample"] * by_sample)
    assert placed(imported) == stated | ({} if by_sample else {"v1/c": "train"})
    assert ("Frames of v1 lie in more than one" in imported.said) != by_sample


@pytest.fixture
def chapters(films):
    def write(cases):
        names = [f"case{case}_00{chapter}" for case in range(1, cases + 1) for chapter in (1, 2)]
        for n, name in enumerate(names):
            times = [k / 25 for k in range(50)]
            films.write(
                Path(f"videos/{name}.mp4"), times, picture=lambda k, n=n: films.picture(100 * n + k)
            )
        return "video,start,caption\n" + "".join(f"{name},1,x\n" for name in names)

    return write


def test_chapters_are_one_group_on_one_clock(imported, chapters):
    samples = imported("videos", chapters(3))
    assert sorted((s.group, s.time) for s in samples) == [
        (f"case{case}", time) for case in (1, 2, 3) for time in (1, 3)
    ]


def test_the_chapters_of_the_only_operation_are_not_split(imported, chapters):
    assert {sample.group for sample in imported("videos", chapters(1))} == {"case1"}


def test_chapters_on_both_sides_are_named(imported, chapters, cli):
    imported("videos", chapters(1), "--test", "case1_002")
    doubt = "case1_001 (train) and case1_002 (test) may be chapters"
    assert doubt in imported.said
    assert doubt in cli("data", "check", "out", "--metrics", "bleu").out


@pytest.mark.parametrize(
    "sheet", ["video,start,end,caption\nCase1,1,4,x", "start,end,caption\n1,4,x"]
)
def test_a_sheet_may_time_the_whole_operation(imported, chapters, films, sheet):
    chapters(1)
    found = [
        (s.group, s.time, films.number(open_image(s.image))) for s in imported("videos", sheet)
    ]
    assert found == [("case1", 1, 25), ("case1", 2, 100), ("case1", 3, 125)]


def test_a_manifest_is_told_of_columns_that_it_does_not_use():
    names = ["train/a", "val/b", "test/c"]
    frames(names)
    rows = "".join(f"{name}.png,x,{name[:-2]},0:07\n" for name in names)
    write_text(Path("frames/manifest.csv"), f"image,caption,usage,timestamp\n{rows}")
    said = " ".join(p.message for p in inspect_manifest(Path("frames/manifest.csv")).problems)
    assert "'usage' is not used" in said
    assert "If it holds times, call it time." in said


def manifest_of(names, splits=None):
    frames(names)
    cells = [f",{split}" for split in splits] if splits else [""] * len(names)
    rows = "".join(f"{name},{name}.png,x{cell}\n" for name, cell in zip(names, cells, strict=True))
    write_text(Path("frames/m.csv"), f"id,image,caption{',split' * bool(splits)}\n{rows}")
    return inspect_manifest(Path("frames/m.csv"))


@pytest.mark.parametrize(
    "layout", ["case{}/{}", "ward/images/case{}/left/{}", "case{}_{:04d}", "train/case{}/{}"]
)
def test_a_manifest_without_groups_is_split_by_video(layout):
    names = [layout.format(case, frame) for case in range(5) for frame in range(4)]
    found = manifest_of(names)
    train, test = (Counter(s.group for s in found.data.split(name)) for name in ("train", "test"))
    assert (train + test, len(test)) == ({f"case{case}": 4 for case in range(5)}, 1)
    assert (train.keys() & test.keys(), found.problems) == (set(), [])
    # A stored run has drawn a fifth of the ids, in the order of their hashes.
    assert {s.id for s in found.data.former.split("test")} == set(sorted(names, key=digest)[:4])
    assert {s.group for s in found.data.former.split("train")} == {None}


def test_a_manifests_folders_that_name_splits_are_no_videos():
    stated = {"train/a": "train", "train/b": "train", "val/c": "val", "test/d": "test"}
    data = manifest_of(list(stated)).data
    assert {(s.id, s.group): k for k, split in data.splits.items() for s in split} == {
        (name, None): split for name, split in stated.items()
    }


def test_a_split_column_that_parts_a_folder_still_opens_and_is_called_inflated():
    found = manifest_of(["v1/a", "v1/b", "v2/c"], ["train", "test", "train"])
    assert [sample.id for sample in found.data.split("test")] == ["v1/b"]
    assert [(p.fatal, "inflates" in p.message) for p in found.problems] == [(False, True)]

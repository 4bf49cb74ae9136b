import pytest

from zoo.data.chapters import kin


@pytest.mark.parametrize(
    "names",
    [
        "case1_001,case1_002",
        "Case 1,case 1 (2)",
        "case1,case1 - Copy",
        "op,op copy 2,Copy of op",
        "doe-part1,doe-Part2",
        "P7 (part 1 of 2),P7 (part 2 of 2)",
        "GH010413,GH020413",
        "case1/ch1_video_001,case1/ch1_video_002",
        "case1/00000,case1/00001",
    ],
)
def test_names_of_one_operation(names):
    assert kin([*names.split(","), "case9"]) == [names.split(",")]


@pytest.mark.parametrize(
    "names",
    [
        "case1,case2",
        "case_001,case_002",
        "seq_1,seq_2,video_01,video_02",
        "VID68,VID70,m2cai16/v01,m2cai16/v03,endoscapes/4,endoscapes/5",
        "chole_001,chole_002",
        "2024-01-05,2024-01-06",
        "2024_001,2024_002",
        "ward7/patient 1,ward7/patient 2",
        "GH010413,GH010414",
    ],
)
def test_names_of_different_operations(names):
    assert kin(names.split(",")) == []


def test_numbers_after_several_names_are_chapters():
    assert kin(["smith_001", "smith_002", "jones_001"]) == [["smith_001", "smith_002"]]

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo import ZooError, ZooWarning
from zoo.importers.subtitles import read_subtitles

LINES = st.lists(st.sampled_from(["Clip 2", "größer", "< 5 mm > 2", "3"]), min_size=1, max_size=3)


@given(
    st.lists(LINES, min_size=1, max_size=4), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans()
)
def test_cues_read_back(tmp_path, cues, newline, numbered):
    blocks = [
        f"{n}\n" * numbered + f"00:00:0{n},000 --> 00:00:0{n},500\n" + "\n".join(lines)
        for n, lines in enumerate(cues)
    ]
    (tmp_path / "a.srt").write_text("\n\n".join(blocks), "utf-8-sig", newline=newline)
    assert [row.cells for row in read_subtitles(tmp_path / "a.srt")] == [
        {"start": f"00:00:0{n},000", "end": f"00:00:0{n},500", "caption": " ".join(lines)}
        for n, lines in enumerate(cues)
    ]


def test_webvtts_notes_names_and_markup_are_not_text(tmp_path):
    (tmp_path / "a.vtt").write_text(
        "WEBVTT - a case\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n"
        "first cue\n00:01.000 --> 00:02.000 align:start\n<v Surgeon>Clip &amp; <i>cut</i></v>\n\n"
        "NOTE check this\nlater\n\n00:02.000 --> 00:03.000\n\n"
        "last\n00:03.000 --> 00:04.000\n<c.loud>Done</c><00:03.500>\n"
    )
    rows = read_subtitles(tmp_path / "a.vtt")
    assert [(row.number, row.cells["caption"]) for row in rows] == [(8, "Clip & cut"), (17, "Done")]


@pytest.mark.parametrize("timing", ["00:00:02,000 -> 00:00:03,000", "00:00:02,000 --> soon"])
def test_a_mistyped_cue_is_not_taken_for_text(tmp_path, timing):
    (tmp_path / "a.srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\nOne\n\n2\n{timing}\nTwo\n")
    with pytest.raises(ZooError, match="line 6: expected a cue"):
        read_subtitles(tmp_path / "a.srt")


def spans(path):
    return [tuple(row.cells.values()) for row in read_subtitles(path)]


def test_rolling_cues_give_each_line_once(tmp_path):
    (tmp_path / "a.vtt").write_text(
        "WEBVTT\n\n00:00.000 --> 00:01.990\n \nOne<00:00.500><c> a</c>\n\n"
        "00:01.990 --> 00:02.000\nOne a\n \n\n00:02.000 --> 00:04.000\nOne a\nTwo\n\n"
        "00:04.000 --> 00:06.000\nOne a\nTwo\nThree\n\n00:06.000 --> 00:07.000\nTwo\nThree\nTwo\n"
    )
    with pytest.warns(ZooWarning, match="roll"):
        assert spans(tmp_path / "a.vtt") == [
            ("00:00.000", "00:02.000", "One a"),
            ("00:02.000", "00:04.000", "Two"),
            ("00:04.000", "00:06.000", "Three"),
            ("00:06.000", "00:07.000", "Two"),
        ]


def test_a_caption_that_is_said_again_is_kept(tmp_path):
    cues = (f"00:00:0{n},000 --> 00:00:0{n + 1},000\nOne\nTwo\n" for n in range(3))
    (tmp_path / "a.srt").write_text("\n".join(cues))
    assert [caption for *_, caption in spans(tmp_path / "a.srt")] == ["One Two"] * 3


def test_a_stray_block_of_webvtt_is_skipped(tmp_path):
    (tmp_path / "a.vtt").write_text(
        "WEBVTT\n\nby me\n\n00:01.000 --> 00:02.000\nOne\n\n7\nstray\n\n"
        "00:02.000 --> 00:03.000\nTwo"
    )
    with pytest.warns(ZooWarning, match="line 3, 8, 9"):
        assert [caption for *_, caption in spans(tmp_path / "a.vtt")] == ["One", "Two"]


PIECES = [
    "WEBVTT",
    "NOTE",
    "\n",
    "\n",
    " ",
    "1",
    "00:01.000",
    "9:99",
    " --> ",
    "<c",
    ">",
    "&#",
    "a",
]


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*PIECES, "\n0:01 --> 0:02\n"]) | st.text(max_size=3)), st.booleans()
)
def test_any_text_gives_cues_or_an_error(tmp_path, pieces, vtt):
    (path := tmp_path / ("a.vtt" if vtt else "a.srt")).write_text("".join(pieces), "utf-8")
    with suppress(ZooError):
        assert all(caption.strip() and "\n" not in caption for *_, caption in spans(path))

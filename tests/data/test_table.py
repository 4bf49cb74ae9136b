import csv
import datetime
import io
import json
import math
import zipfile
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo import ZooError, ZooWarning, limits
from zoo.data import workbook
from zoo.data.cells import Clock
from zoo.data.table import read_abbreviations, read_table

CELL = st.text('ab é胆,;\t|"\n\u2028', min_size=1, max_size=8).filter(lambda s: s == s.strip())


def read(path, text, required=("id", "caption")):
    path.write_text(text, "utf-8", newline="")
    return [(row.number, row.cells) for row in read_table(path, required)]


@given(
    rows=st.lists(st.tuples(CELL, CELL), max_size=4),
    separator=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from([[], [["Notes, 2024; all"], []]]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    mark=st.sampled_from(["", "\ufeff"]),
)
def test_a_table_reads_back_however_it_is_saved(
    tmp_path, rows, separator, newline, title, quoting, mark
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows([*title, ["ID", "Caption ", ""], ["", ""], *rows, []])
    assert read(tmp_path / "a.csv", mark + text.getvalue()) == [
        (number, {"id": a, "caption": b}) for number, (a, b) in enumerate(rows, len(title) + 3)
    ]


@pytest.mark.parametrize(
    "text",
    [
        'id , caption\r1 , "a, b" \r',
        'id\xa0,caption\n1\0,"\x1b[32ma,\xa0b\x1b[0m"\n\x1a',
        "sep=;\nid;caption\n1;a, b\nID;Caption\n",
        '"My" notes\n,id,caption\n0,1,"a, b"',
    ],
)
def test_a_typed_table(tmp_path, text):
    assert [cells for _, cells in read(tmp_path / "a.csv", text)] == [
        {"id": "1", "caption": "a, b"}
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,caption\n1,a, b\n2,c\n3,d, e", "(?s)row 2: more cells.*row 4: more cells"),
        ("id,caption,,\n1,a, b,", "row 2: more cells"),
        ('id,caption\n1,"a\n2,b\n3,c\n', "row 2: a quote is not closed"),
        ("id,caption,Caption\n1,a,b", "two columns are called 'caption'"),
        ("Title\nid;note\n1;a", "column called caption. The likeliest header has: id, note"),
        ("\n", "empty"),
        pytest.param("," * 1_000_001, "a line is over the limit", id="long"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(ZooError, match=message):
        read(tmp_path / "a.csv", text)


def test_rows_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 3)
    with pytest.raises(ZooError, match="limit of 3 rows"):
        read(tmp_path / "a.csv", "id,caption\n" + "1,a\n" * 3)


def test_a_workbook_gives_what_its_cells_show(tmp_path, monkeypatch):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    book.active.append(["Read me"])
    page = book.create_sheet("Notes")
    times = [datetime.time(0, 1, 30), datetime.timedelta(seconds=90), datetime.time(1, 30), 90.0]
    for row in [["Title"], [], ["Id", "Start (s)"], *([7.0, time] for time in times)]:
        page.append(row)
    page["B6"].number_format = "h:mm"
    book.save(path)
    rows = read_table(path, ("id", "start"))
    found = [(row.number, row.cells["id"], Clock().seconds(row.cells["start"])) for row in rows]
    assert found == [(number, "7", 90) for number in (4, 5, 6, 7)]

    book.copy_worksheet(page)
    book.save(path)
    with pytest.raises(ZooError, match=r"several sheets.*Notes, Notes Copy"):
        read_table(path, ("id", "start"))
    assert read_table(path, ("id", "start"), sheet="notes") == rows
    monkeypatch.setattr(limits, "TEXT_FILE_BYTES", path.stat().st_size)
    with pytest.raises(ZooError, match="unpacked: larger than the limit"):
        read_table(path, ("id", "start"))


def test_a_damaged_workbook_is_named(tmp_path):
    with pytest.raises(ZooError, match=r"a\.xlsx: not a readable workbook"):
        read(tmp_path / "a.xlsx", "id,caption")


@given(st.integers(0, 10**7))
def test_every_spelling_of_a_time_agrees(milliseconds):
    minutes, seconds = milliseconds // 60_000, milliseconds % 60_000 / 1000
    clock = f"{minutes // 60:02d}:{minutes % 60:02d}:{seconds:06.3f}"
    spellings = [f"{milliseconds / 1000}", f"{minutes}:{seconds:06.3f}", f"{minutes}m {seconds}s"]
    for spelling in (*spellings, clock, clock.replace(".", ",")):
        assert Clock().seconds(spelling) == milliseconds / 1000


@pytest.mark.parametrize(
    "cell", ["-1", "nan", "1:75", "00:00:01:12", "2024-01-02", "1:30 PM", "5ms"]
)
def test_what_is_not_a_time_is_refused(cell):
    with pytest.raises(ZooError, match="is not seconds"):
        Clock().seconds(cell)


def test_a_comma_is_a_decimal_mark_only_where_the_table_shows_it():
    assert Clock(["0,5"]).seconds("1,234") == 1.234
    for others, cell in ([["12"], "1,234"], [["0,5"], "1.234"]):
        with pytest.raises(ZooError, match="could be 1234 seconds"):
            Clock(others).seconds(cell)


def test_abbreviations(tmp_path):
    (path := tmp_path / "a.csv").write_text("Abbreviation;Expansion\nCBD;common bile duct\n")
    assert read_abbreviations(path) == {"cbd": "common bile duct"}
    path.write_text(path.read_text() + "cbd;other\n")
    with pytest.raises(ZooError, match="row 3"):
        read_abbreviations(path)


@pytest.mark.parametrize("form", ["[h]:mm:ss", "h:mm", "[h]:mm", "[$-x-systime]h:mm"])
def test_minutes_typed_past_24_are_minutes(tmp_path, form):
    book = openpyxl.Workbook()
    for row in (["start"], [23.5 / 24], [24.5 / 24], [75.25 / 24]):
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = form
    book.active["A2"].number_format = "h:mm"
    book.save(tmp_path / "a.xlsx")
    cells = [row.cells["start"] for row in read_table(tmp_path / "a.xlsx", ("start",))]
    assert [Clock(cells).seconds(cell) for cell in cells] == [1410, 1470, 4515]


def test_a_day_is_a_day_where_other_times_are_that_long():
    assert Clock(["23:30", "24:30:00"]).seconds("24:30:00") == 1470
    assert Clock(["23:59:07", "24:30:00"]).seconds("24:30:00") == 88200


def test_formatted_empty_rows_are_never_parsed_and_keep_the_rows_numbers(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for row in range(1, 2000):
        book.active.cell(row, 2).number_format = "@"
    book.active["A1"], book.active["A900"] = "id", "x"
    book.save(path)
    with zipfile.ZipFile(workbook._without_empty_rows(path)) as slim:
        assert slim.read("xl/worksheets/sheet1.xml").count(b"<row ") == 2
    assert [(row.number, row.cells) for row in read_table(path, ("id",))] == [(900, {"id": "x"})]


SENTENCE = st.text("ab é胆,'\"\\[]", min_size=1, max_size=8).filter(lambda s: s == s.strip())


@given(st.lists(SENTENCE, min_size=1, max_size=3))
def test_a_list_in_a_cell_is_several_captions(tmp_path, sentences):
    numpy = f"[{' '.join(map(repr, sentences))}]"
    for cell in (json.dumps(sentences), repr(sentences), repr(tuple(sentences)), numpy):
        text = io.StringIO()
        csv.writer(text).writerows([["id", "caption"], ["1", cell]])
        assert [c["caption"] for _, c in read(tmp_path / "a.csv", text.getvalue())] == sentences


def test_numbered_columns_are_several_captions_and_brackets_alone_are_text(tmp_path):
    rows = read(tmp_path / "a.csv", "id,Caption 1,Caption 2\n1,[smoke],b (c)\n2,,d")
    assert [cells["caption"] for _, cells in rows] == ["[smoke]", "b (c)", "d"]


@pytest.mark.parametrize("cell", ["a hook | a clip", "['a hook'; 'a clip']"])
def test_what_may_be_a_list_is_doubted(tmp_path, cell):
    with pytest.warns(ZooWarning, match="row 2: the caption is read as one sentence"):
        assert read(tmp_path / "a.csv", f"id,caption\n1,{cell}")[0][1]["caption"] == cell


PIECES = [*",;\t\"'[]{}\\\n\r:", "id", "caption", "caption_1", '"id":1', '"caption":', "\\ud800"]


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)), st.booleans())
def test_any_text_gives_rows_or_an_error(tmp_path, pieces, lines):
    name, start = ("a.jsonl", '{"id":1,"caption":') if lines else ("a.csv", "id,caption\n")
    with suppress(ZooError):
        rows = read(tmp_path / name, start + "".join(pieces))
        assert all(cells and all(cells.values()) for _, cells in rows)


@settings(max_examples=300)
@given(st.text("0129:.,ehms +-\u0663\u00b2", max_size=14))
def test_any_cell_gives_a_time_or_an_error(cell):
    with suppress(ZooError):
        assert 0 <= Clock([cell]).seconds(cell) < math.inf


def test_a_formulas_error_is_named_where_the_column_is_read(tmp_path):
    book = openpyxl.Workbook()
    for row in (["start", "end", "ratio"], [1, 2, "#DIV/0!"], [3, "#DIV/0!", 1]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ZooError, match=r"^[^\n]*row 3: the end is #DIV/0!, a spreadsheet's error"):
        read_table(tmp_path / "a.xlsx", ("start", "end"))

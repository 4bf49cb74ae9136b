import os
import tracemalloc
from contextlib import nullcontext

import pytest

from zoo import ZooError, files, limits
from zoo.data.graph import read_graph
from zoo.data.table import read_table
from zoo.data.xml import read_xml


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_toml_as_editors_save_it(tmp_path, encoding, newline):
    (tmp_path / "a.toml").write_text('a = "é"\nb = 1\n', encoding, newline=newline)
    assert files.read_toml(tmp_path / "a.toml") == {"a": "é", "b": 1}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("b =\u00a01", "no-break space"),
        ("\u00a0b = 1", "no-break space"),
        ("b\u200b = 1", "zero width space"),
        ("b = \u201cx\u201d", "left double quotation mark"),
    ],
)
def test_a_pasted_lookalike_in_toml_is_named(tmp_path, line, name):
    (tmp_path / "a.toml").write_text(f'a = "\u00a0"\n{line}\n', "utf-8")
    with pytest.raises(ZooError, match=f"line 2.*{name}"):
        files.read_toml(tmp_path / "a.toml")


def test_an_old_code_page_is_refused_at_its_line(tmp_path):
    (tmp_path / "a.csv").write_text("id\nartère\n", "cp1252")
    with pytest.raises(ZooError, match="line 2: not UTF-8"):
        files.read_text(tmp_path / "a.csv")


def test_a_repeated_key_is_refused():
    with pytest.raises(ZooError, match="repeated keys: 'a'"):
        files.parse_json('{"a": 1, "b": 2, "a": 3}', "here")


@pytest.mark.parametrize(
    ("read", "nested"),
    [
        (files.read_json, lambda n: "[" * n + "]" * n),
        (files.read_toml, lambda n: "a = " + "[" * (n - 1) + "]" * (n - 1)),
        (read_xml, lambda n: "<a>" * n + "</a>" * n),
    ],
)
def test_nesting_is_limited(tmp_path, read, nested):
    (path := tmp_path / "a").write_text(nested(limits.NESTING))
    assert len(read(path)) == 1
    for depth in (limits.NESTING + 1, 20_000):
        path.write_text(nested(depth))
        with pytest.raises(ZooError, match="nested too deeply"):
            read(path)


@pytest.mark.parametrize(
    ("read", "limit"),
    [
        (files.read_json, limits.TEXT_FILE_BYTES),
        (lambda path: read_table(path, ["id"]), limits.TEXT_FILE_BYTES),
        (files.read_toml, limits.SMALL_FILE_BYTES),
        (read_graph, limits.SMALL_FILE_BYTES),
        (read_xml, limits.SMALL_FILE_BYTES),
    ],
)
def test_a_large_file_is_refused_unread(tmp_path, read, limit):
    with (tmp_path / "a").open("wb") as file:
        file.truncate(limit + 1)
    tracemalloc.start()
    try:
        with pytest.raises(ZooError, match=f"limit of {limit >> 20} MB"):
            read(tmp_path / "a")
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_xml_entities_are_not_expanded(tmp_path):
    (tmp_path / "a.xml").write_text('<!DOCTYPE a [<!ENTITY x "ha">]><a>&x;</a>')
    with pytest.raises(ZooError, match="entities"):
        read_xml(tmp_path / "a.xml")


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    def interrupted():
        with files.atomic(tmp_path / "a") as partial:
            partial.write_text("half")
            raise KeyboardInterrupt

    files.write_text(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("refusals", [2, 100])
def test_a_file_that_another_program_holds_is_tried_again(tmp_path, monkeypatch, refusals):
    (file := tmp_path / "a.txt").write_text("old")
    tries, replace = iter(range(refusals)), os.replace

    def held(source, target):
        if next(tries, None) is not None:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with pytest.raises(ZooError, match="denied") if refusals > 2 else nullcontext():
        files.write_text(file, "new")
    assert [f.read_text() for f in tmp_path.iterdir()] == ["old" if refusals > 2 else "new"]

import itertools
import shutil

import pytest

from zoo import files, outputs
from zoo.errors import ZooError

OLD = {"a.txt": "old", "private/1.jpg": "old", "stale/b.txt": "old"}
NEW = {"a.txt": "new", "private/1.jpg": "new", "private/2.jpg": "new"}


def fill(folder, content):
    for name, text in content.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def held(folder):
    found = (file for file in folder.rglob("*") if file.is_file() and file.name != outputs.RECORD)
    return {file.relative_to(folder).as_posix(): file.read_text() for file in found}


def save(path, content, kind="report", **options):
    with outputs.folder(path, kind, **options) as staged:
        fill(staged, content)


@pytest.mark.parametrize("within", ["", "private"])
def test_our_files_are_replaced_and_the_users_stay(tmp_path, within):
    save(tmp_path, OLD, within=within)
    fill(tmp_path, {"notes.txt": "mine"})
    save(tmp_path, NEW, within=within)
    assert held(tmp_path) == NEW | {"notes.txt": "mine"}
    assert not (tmp_path / "stale").exists()


@pytest.mark.parametrize(
    ("mine", "options", "message"),
    [
        ({"a.txt": "mine"}, {}, "a.txt was edited"),
        ({"c.txt": "mine"}, {"names": ["c.txt"]}, "already holds c.txt"),
        ({"c": "mine"}, {"names": ["c/d.txt"]}, "already holds c/d.txt"),
        ({}, {"subject": "other"}, "report of another input"),
        ({}, {"kind": "model"}, r"another output \(report\)"),
    ],
)
def test_a_refusal_comes_before_the_work(tmp_path, mine, options, message):
    save(tmp_path, OLD)
    fill(tmp_path, mine)
    options = {"kind": "report"} | options
    with pytest.raises(ZooError, match=message):
        outputs.check(tmp_path, **options)
    with pytest.raises(ZooError, match=message), outputs.folder(tmp_path, **options):
        pytest.fail("The work began.")
    assert held(tmp_path) == OLD | mine


@pytest.mark.parametrize("name", ["a.txt", "private/2.jpg"])
def test_what_is_typed_during_the_work_is_kept(tmp_path, name):
    save(tmp_path, OLD)
    with pytest.raises(ZooError, match=name), outputs.folder(tmp_path, "report") as staged:  # noqa: PT012
        fill(staged, NEW)
        fill(tmp_path, {name: "mine"})
    assert held(tmp_path) == OLD | {name: "mine"}


def test_a_subject_may_be_known_only_after_the_work(tmp_path):
    save(tmp_path, OLD, subject="one")
    with pytest.raises(ZooError, match="another input"):
        save(tmp_path, NEW, subject=lambda: "two")
    save(tmp_path, NEW, subject=lambda: "one")
    assert held(tmp_path) == NEW


def test_a_folder_of_an_earlier_release_is_ours_if_recognised(tmp_path):
    fill(tmp_path, OLD)
    with pytest.raises(ZooError, match="already holds"):
        save(tmp_path, NEW)
    save(tmp_path, NEW, earlier=lambda _: OLD)
    assert held(tmp_path) == NEW


def test_a_second_writer_is_refused_and_the_first_finishes(tmp_path):
    with outputs.folder(tmp_path, "report") as staged:
        fill(staged, OLD)
        for _ in range(2):
            with pytest.raises(ZooError, match="another command"):
                save(tmp_path, NEW)
    assert held(tmp_path) == OLD


def test_a_failure_leaves_no_folder_and_keeps_its_own_error(tmp_path):
    with pytest.raises(OSError, match="camera"), outputs.folder(tmp_path / "a/b", "x", within="p"):
        raise OSError("camera")
    assert not any(tmp_path.iterdir())


def test_a_kill_at_any_step_leaves_the_old_or_the_new(tmp_path, monkeypatch):
    save(out := tmp_path / "out", OLD, within="private")
    move, numbers = files.move, itertools.count()

    def photographed(source, target):
        move(source, target)
        shutil.copytree(out, tmp_path / f"killed-{next(numbers)}")

    with monkeypatch.context() as patch, outputs.folder(out, "report", within="private") as staged:
        fill(staged, NEW)
        shutil.copytree(out, tmp_path / "early")
        patch.setattr(files, "move", photographed)
    assert next(numbers) > len(NEW)
    for killed in tmp_path.glob("killed-*"):
        outputs.settle(killed)
        assert held(killed) == NEW
        save(killed, OLD, within="private")
    with pytest.raises(KeyError), outputs.folder(tmp_path / "early", "report", within="private"):
        raise KeyError
    assert held(tmp_path / "early") == OLD


def test_a_new_folder_may_be_a_mount_point_but_not_full(tmp_path):
    (tmp_path / "lost+found").mkdir()
    inode = tmp_path.stat().st_ino
    with outputs.new_folder(tmp_path) as staged:
        fill(staged, OLD)
    with pytest.raises(ZooError, match="not empty"), outputs.new_folder(tmp_path):
        pytest.fail("The work began.")
    assert (held(tmp_path), tmp_path.stat().st_ino) == (OLD, inode)


def test_an_update_does_not_make_an_edited_file_ours(tmp_path):
    save(tmp_path, OLD)
    fill(tmp_path, {"a.txt": "mine"})
    changed = {"a.txt": "mine, and new", "private/1.jpg": "new"}
    with outputs.update(tmp_path) as staged:
        fill(staged, changed)
    assert held(tmp_path) == OLD | changed
    with pytest.raises(ZooError, match=r": a\.txt was edited"):
        save(tmp_path, NEW)


def test_a_single_file_replaces_only_our_own(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "out" / "labels.csv"

    def write(text, kind="predictions"):
        with outputs.file(path, kind) as staged:
            staged.write_text(text)

    write("first")
    write("second")
    with pytest.raises(ZooError, match="already exists"):
        write("third", "lexicon")
    assert held(path.parent) == {"labels.csv": "second"}
    path.write_text("mine")
    with pytest.raises(ZooError, match="already exists"):
        write("third")
    assert held(path.parent) == {"labels.csv": "mine"}


def test_a_strangers_plan_touches_nothing_outside_its_folder(tmp_path):
    fill(tmp_path, {"home/a.txt": "mine", f"model/{outputs.STAGING}/link/b.txt": "theirs"})
    (tmp_path / "model/link").symlink_to(tmp_path / "home")
    old = {"link/a.txt": files.sha256(tmp_path / "home/a.txt")}
    plan = {"format_version": 1, "within": "", "old": old, "record": None}
    files.write_json(tmp_path / "model" / outputs.PLAN, plan)
    with pytest.raises(ZooError, match="leads outside"):
        outputs.settle(tmp_path / "model")
    assert held(tmp_path / "home") == {"a.txt": "mine"}

"""The one rule for every output.

Check the destination before the work, lock it, replace only what we wrote and nobody edited,
and leave the old or the new, whole.

New files are staged inside the destination, which may be a mount point. Once they are complete, a
plan of the swap is written, so that whoever comes next can finish it if this process is killed.
"""

import errno
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError

from zoo import files
from zoo.errors import ZooError, explain, some

FORMAT_VERSION = 1
RECORD, LOCK, PLAN, STAGING = ".zoo-output.json", ".zoo-lock", ".zoo-swap.json", ".zoo-staging"
_NEXT = ".zoo-next"
_NOT_CONTENT = {RECORD, LOCK, STAGING, _NEXT, "lost+found", ".DS_Store", "Thumbs.db", "desktop.ini"}

Earlier = Callable[[Path], Iterable[str]]
"""Names our unedited files in a folder that has no record. It may raise a refusal of its own."""


def _inside(name: str) -> str:
    if Path(name).anchor or ".." in Path(name).parts:
        raise ValueError("it leads outside the folder")
    return name


_Name = Annotated[str, AfterValidator(_inside)]


class _Record(BaseModel):
    format_version: int = FORMAT_VERSION
    kind: str
    subject: str = ""
    checksums: dict[_Name, str] = {}


class _Plan(BaseModel):
    format_version: int = FORMAT_VERSION
    within: _Name
    old: dict[_Name, str]
    """The files that give way, as they were when that was decided."""
    record: _Record | None


_Stored = TypeVar("_Stored", _Record, _Plan)


def _read(kind: type[_Stored], path: Path) -> _Stored | None:
    if not path.is_file():
        return None
    files.check_version(document := files.read_json(path), FORMAT_VERSION, path)
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        raise explain(error, str(path)) from None


def _checksum(path: Path) -> str:
    """We write no link, so a link has no checksum, like a folder or an absent file."""
    return files.sha256(path) if path.is_file() and not path.is_symlink() else ""


def _names(root: Path) -> list[str]:
    return sorted(file.relative_to(root).as_posix() for file in root.rglob("*") if file.is_file())


def _write(path: Path, document: BaseModel) -> None:
    """Under the lock one temporary name will do, so that kills leave no litter."""
    partial = path.with_name(_NEXT)
    partial.unlink(missing_ok=True)
    partial.write_bytes(document.model_dump_json(indent=1).encode())
    files.flush(partial)
    files.move(partial, path)


def _prune(folders: Iterable[Path]) -> None:
    for empty in folders:
        with suppress(OSError):
            empty.rmdir()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Name the destination in its own failures. Those of the work, such as a camera's, pass."""
    try:
        yield
    except OSError as error:
        place = Path(str(error.filename)).absolute()
        near = path.is_relative_to(place) or place.is_relative_to(path.parent)
        if error.filename and near:
            raise ZooError(f"Could not write {path}: {error.strerror or error}.") from None
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            full = error.filename or "its disk, or that of the temporary folder (TMPDIR)"
            raise ZooError(f"Could not write {path}: {error.strerror}. Check {full}.") from None
        raise


@contextmanager
def _locked(path: Path, lock_file: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    made = [parent for parent in lock_file.absolute().parents if not os.path.lexists(parent)]
    held = FileLock(lock_file, blocking=False)
    try:
        try:
            lock_file.parent.mkdir(parents=True, exist_ok=True)
            held.acquire()
        except Timeout:
            raise ZooError(
                f"{path}: another command is writing there. Wait for it, or choose another place."
            ) from None
        except OSError as error:
            raise ZooError(f"Could not write {path}: {error.strerror or error}.") from None
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and removes it on release.
                lock_file.unlink()
            held.release()
    finally:
        _prune(made)


def _refuse_file(path: Path) -> None:
    if os.path.lexists(path) and not path.is_dir():
        raise ZooError(f"{path} is a file, not a folder. Choose a folder.")


@contextmanager
def lock(path: Path) -> Iterator[None]:
    """Keep other writers out of a folder. If it is made here and stays empty, it is removed."""
    _refuse_file(path)
    with _locked(path, path / LOCK):
        if plan := _read(_Plan, path / PLAN):
            _refuse_links(path, plan)
            _swap(path, plan)
        yield


def settle(path: Path) -> None:
    """Before a folder is read, finish the swap of a process that was killed in the middle of it."""
    if (path / PLAN).exists():
        with lock(path):
            pass


def _is_within(path: Path, name: str | Path) -> bool:
    return Path(os.path.realpath(path / name)).is_relative_to(os.path.realpath(path))


def _refuse_links(path: Path, plan: _Plan) -> None:
    """A plan that is found in a folder may be a stranger's, and must touch nothing outside it."""
    staged = path / plan.within / STAGING
    entries = list(staged.rglob("*"))
    names = [Path(plan.within), *map(Path, plan.old), *(e.relative_to(staged) for e in entries)]
    if any(map(Path.is_symlink, (staged, *entries))) or not all(_is_within(path, n) for n in names):
        raise ZooError(f"{path / PLAN} leads outside its folder. Delete it.")


def _move_in(staged: Path, target: Path) -> None:
    for entry in sorted(staged.iterdir()):
        if entry.is_dir() and (target / entry.name).is_dir():
            _move_in(entry, target / entry.name)
        else:
            files.move(entry, target / entry.name)


def _swap(path: Path, plan: _Plan) -> None:
    """Carry out a plan, or what is left of it."""
    staged = path / plan.within / STAGING
    new = set(_names(staged))
    if changed := [n for n in new if _checksum(path / n) not in ("", plan.old.get(n))]:
        raise ZooError(
            f"{path}: {some(sorted(changed))} changed after a command was stopped while writing "
            "here. Move that elsewhere and try again."
        )
    with _writing(path.absolute()):
        kept = plan.record.checksums if plan.record else {}
        for name in plan.old.keys() - new - kept.keys():
            if plan.old[name] and _checksum(path / name) == plan.old[name]:
                (path / name).unlink()
                _prune(path / parent for parent in Path(name).parents[:-1])
        if staged.exists():
            _move_in(staged, path)
        if plan.record:
            _write(path / RECORD, plan.record)
        (path / PLAN).unlink()
        shutil.rmtree(staged, ignore_errors=True)


def _commit(path: Path, plan: _Plan) -> None:
    staged = path / plan.within / STAGING
    for name in _names(staged) if plan.old else ():
        files.flush(staged / name)
    _write(path / PLAN, plan)
    try:
        _swap(path, plan)
    except KeyboardInterrupt:
        if (path / PLAN).exists():
            _swap(path, plan)
        raise


@contextmanager
def _staging(path: Path, within: str = "") -> Iterator[Path]:
    staged = path / within / STAGING
    shutil.rmtree(staged, ignore_errors=True)  # A killed run's, which may hold a patient's frames.
    try:
        with _writing(path.absolute()):
            staged.mkdir(parents=True)
            yield staged
    finally:
        if not (path / PLAN).exists():
            shutil.rmtree(staged, ignore_errors=True)
            _prune([path / within] if within else [])


def _ours(path: Path, kind: str, subject: str | None, earlier: Earlier | None) -> dict[str, str]:
    """Return the checksums of the files that may be replaced."""
    record = _read(_Record, path / RECORD)
    recorded = record.checksums if record else {}
    left = {
        name: value
        for name, value in recorded.items()
        if os.path.lexists(path / name) and _is_within(path, Path(name).parent)
    }
    if not (record and left):
        names = earlier(path) if earlier and path.is_dir() else ()
        return {name: value for name in names if (value := _checksum(path / name))}
    if record.kind != kind:
        raise ZooError(f"{path} holds another output ({record.kind}). Choose another folder.")
    if subject not in (None, record.subject):
        raise ZooError(
            f"{path} holds the {kind} of another input. Choose another folder, or delete this one."
        )
    if edited := [name for name, value in left.items() if _checksum(path / name) != value]:
        raise ZooError(
            f"{path}: {some(edited)} was edited since it was written, and would be lost. "
            "Move that elsewhere, or choose another folder."
        )
    return left


def _refuse_foreign(path: Path, names: Iterable[str]) -> None:
    def taken(name: str) -> bool:
        folders = (path / parent for parent in Path(name).parents[:-1])
        return os.path.lexists(path / name) or any(map(Path.is_file, folders))

    if foreign := sorted(filter(taken, names)):
        raise ZooError(
            f"{path} already holds {some(foreign)}, which would be lost. "
            "Move that elsewhere, or choose another folder."
        )


def _refuse_full(path: Path, beside: Collection[str]) -> None:
    allowed = {*_NOT_CONTENT, *beside}
    if path.is_dir() and (found := sorted({e.name for e in path.iterdir()} - allowed)):
        raise ZooError(f"{path} is not empty: it holds {some(found, 3)}. Choose a new folder.")


def check(
    path: Path,
    kind: str,
    *,
    subject: str | None = "",
    names: Iterable[str] = (),
    earlier: Earlier | None = None,
) -> None:
    """Raise what `folder` would raise on entry. A `subject` of None is not yet known."""
    with lock(path):
        _refuse_foreign(path, set(names) - _ours(path, kind, subject, earlier).keys())


@contextmanager
def folder(
    path: Path,
    kind: str,
    *,
    subject: str | Callable[[], str] = "",
    names: Iterable[str] = (),
    earlier: Earlier | None = None,
    within: str = "",
) -> Iterator[Path]:
    """Yield a folder to fill, whose files then replace our earlier ones. Other files stay.

    `subject` tells outputs of one kind apart, and is a function if only the work reveals it. It is
    stored with the files' names, so neither may name a patient. `names` are files that will be
    written, for a refusal before the work. `within` is a subfolder in which to stage.
    """
    with lock(path), _staging(path, within) as staged:
        ours = _ours(path, kind, None if callable(subject) else subject, earlier)
        _refuse_foreign(path, set(names) - ours.keys())
        yield staged
        subject = subject() if callable(subject) else subject
        ours = _ours(path, kind, subject, earlier)  # The work may have taken hours.
        new = {name: files.sha256(staged / name) for name in _names(staged)}
        for name in new.keys() - ours.keys():
            if _checksum(path / name) == new[name]:  # The user's copy stays the user's.
                (staged / name).unlink()
                del new[name]
        _refuse_foreign(path, new.keys() - ours.keys())
        record = _Record(kind=kind, subject=subject, checksums=new)
        _commit(path, _Plan(within=within, old=ours, record=record))


@contextmanager
def new_folder(path: Path, beside: Collection[str] = ()) -> Iterator[Path]:
    """Like `folder`, for an output that is the user's from then on.

    `path` is absent, or holds nothing but what is named in `beside`, which is not written.
    """
    with lock(path), _staging(path) as staged:
        _refuse_full(path, beside)
        yield staged
        _refuse_full(path, beside)
        _commit(path, _Plan(within="", old={}, record=None))


@contextmanager
def update(path: Path) -> Iterator[Path]:
    """Yield a folder whose files then replace their namesakes, together and whoever wrote them.

    The caller makes them from the present ones, and keeps the user's edits.
    """
    with lock(path), _staging(path) as staged:
        yield staged
        old, record = {}, _read(_Record, path / RECORD)
        for name in _names(staged):
            before, after = _checksum(path / name), files.sha256(staged / name)
            if before == after:
                (staged / name).unlink()
                continue
            old[name] = before
            if record and record.checksums.get(name) == before:  # An edited file stays edited.
                record.checksums[name] = after
        _commit(path, _Plan(within="", old=old, record=record))


@contextmanager
def file(path: Path, kind: str, *, earlier: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """Yield a path to write, with the same suffix. It replaces only our unedited file of this kind.

    The record is kept in the cache, so that nothing is left beside the file.
    """
    target = Path(os.path.realpath(path))
    receipts = files.cache_folder() / "outputs"

    def receipt(written: Path) -> Path:
        return receipts / files.digest([FORMAT_VERSION, kind, target, files.sha256(written)])

    def refuse_foreign() -> None:
        if not os.path.lexists(target):
            return
        if not target.is_file():
            raise ZooError(f"{path} is not a plain file. Give the name of a file to write.")
        if target.stat().st_size and not (receipt(target).exists() or (earlier and earlier(path))):
            raise ZooError(
                f"{path} already exists, and would be lost: this command did not write it, or it "
                "was edited since. Choose another name, or delete it."
            )

    refuse_foreign()
    hidden = f".{files.digest(target.name)[:12]}"
    staged = target.with_name(f"{hidden}{STAGING}{path.suffix}")
    with _locked(path, target.with_name(hidden + LOCK)), _writing(target):
        try:
            staged.unlink(missing_ok=True)
            yield staged
            refuse_foreign()
            files.flush(staged)
            with suppress(OSError):  # Without a cache, the next run asks for another name.
                receipts.mkdir(parents=True, exist_ok=True)
                receipt(staged).touch()
            files.move(staged, target)
        finally:
            staged.unlink(missing_ok=True)

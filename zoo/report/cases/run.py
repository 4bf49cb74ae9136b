"""Many recordings: a report of each under a neutral name, and one table of them all."""

import inspect
import os
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zoo import outputs
from zoo._util.progress import note
from zoo.errors import ZooError, warn
from zoo.files import digest, sha256
from zoo.model.loaded import LoadedModel
from zoo.report.cases import table
from zoo.report.cases.key import Entry, Key, read_key, write_key
from zoo.report.report import make_report
from zoo.report.resume import identity_of
from zoo.report.stored import DOCUMENT, PRIVATE, Summary, case_name, read_summary
from zoo.video.fingerprints import fingerprint
from zoo.video.frames import Chapters
from zoo.video.listing import recordings, videos_under


@dataclass
class Outcome:
    """What became of the recordings that were given, by their cases' names."""

    made: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """They name files."""


def report_cases(
    model: LoadedModel,
    sources: Sequence[Path],
    out: Path,
    *,
    chapters: bool | None = None,
    **options: Any,
) -> Outcome:
    """Report each recording that `out` lacks, and write the table of all that it then holds.

    `sources` are videos and folders of them. `options` are those of `make_report`.
    """
    found, outcome = recordings(_videos(sources), chapters), Outcome()
    method = _method(model, options)
    with outputs.folder(out, "cases", names=table.FILES, within=PRIVATE) as staged:
        key = read_key(out)
        _forget_failures(key, out, found)
        for number, files in enumerate(found, 1):
            identity = fingerprint(files)
            name = case_name(identity or uuid.uuid4().hex)
            entry = key.cases.setdefault(name, Entry(files=[]))
            entry.files, entry.problem = list(map(str, files)), ""
            report = _stored(out / name)
            done = report and report.fingerprint == identity and entry.made_with in ("", method)
            note(f"{number} of {len(found)}: {name}{' is done already' * bool(done)}.")
            if not done:
                # A lone video may be a chapter, and its report then says so.
                source = files[0] if len(files) == 1 and chapters is None else Chapters(files)
                entry.problem = _attempt(model, source, files, out / name, chapters, options)
                report = _stored(out / name)
            if entry.problem:
                note(f"{name} failed. {entry.problem}")
                outcome.problems.append(f"{name}: {entry.problem}")
            else:
                entry.made_with = entry.made_with if done else method
                (outcome.skipped if done else outcome.made).append(name)
                if report and report.truncated:
                    outcome.problems.append(f"{name}: {files[-1]} is cut short. Copy it again.")
            write_key(key, out)
        table.write(_all_cases(key, out), key, model.procedure, staged)
    return outcome


def _videos(sources: Sequence[Path]) -> list[Path]:
    """A private folder holds our own clips, which are no cases."""
    videos = []
    for source in (source.expanduser().absolute() for source in sources):
        inside = videos_under(source, PRIVATE) if source.is_dir() else [source]
        if not inside:
            warn(f"{source} holds no video.")
        videos += inside
    if not videos:
        raise ZooError("There is no video to report. For a folder of frames, use `zoo report`.")
    return videos


def _method(model: LoadedModel, options: dict[str, Any]) -> str:
    """Hash what shapes a report. Options at their defaults, and those for speed, do not count."""
    defaults = {name: p.default for name, p in inspect.signature(make_report).parameters.items()}
    chosen = {
        name: sha256(value.expanduser()) if isinstance(value, Path) else value
        for name, value in options.items()
        if value != defaults.get(name) and name != "batch_size" and (name, value) != ("every", 1)
    }
    return digest([identity_of(model), chosen])[:16]


def _attempt(
    model: LoadedModel,
    source: Path | Chapters,
    files: Sequence[Path],
    folder: Path,
    chapters: bool | None,
    options: dict[str, Any],
) -> str:
    """Make one report, or return why not. A fault that is of no one case ends the whole run."""
    try:
        make_report(model, source, folder, chapters=bool(chapters), **options)
    except ZooError as error:
        if not any(path.name in str(error) for path in (*files, folder)):
            raise
        alone = " Give just those videos then, since it joins all that share a folder."
        return str(error) + alone * ("--chapters" in str(error))
    except Exception as error:  # One strange file must not cost the night's other cases.
        return f"{source}: {error!r}"
    return ""


def _stored(folder: Path) -> Summary | None:
    with suppress(ZooError):
        return read_summary(folder).abridged()
    return None


def _forget_failures(key: Key, out: Path, given: Sequence[Sequence[Path]]) -> None:
    """Drop those whose videos are gone, or are tried again now and may have been mended."""
    again = {str(file) for files in given for file in files}
    for name, entry in list(key.cases.items()):
        stale = again.intersection(entry.files) or not all(map(os.path.exists, entry.files))
        if entry.problem and stale and not (entry.model_extra or (out / name).exists()):
            del key.cases[name]


def _all_cases(key: Key, out: Path) -> dict[str, Summary | None]:
    """The folders are what counts: one may have been deleted, or have come without the key."""
    held = sorted(file.parent.name for file in out.glob(f"*/{DOCUMENT}"))
    held = [name for name in held if re.fullmatch("case-[0-9a-f]{8}", name)]
    known = [name for name, entry in key.cases.items() if entry.problem or name in held]
    return {name: _stored(out / name) for name in dict.fromkeys([*known, *held])}

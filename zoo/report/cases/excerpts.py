"""Clips of the moments that a search found, cut from the very videos that were reported."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from math import floor
from pathlib import Path

from zoo import outputs
from zoo.data.inputs import files_in, is_video
from zoo.errors import ZooError
from zoo.report.cases.key import read_key
from zoo.report.cases.search import Match, Moment
from zoo.report.clips import Clip, cut, suffix_for
from zoo.report.stored import PRIVATE
from zoo.video.fingerprints import fingerprint
from zoo.video.listing import videos_under

MARGIN = 5.0
"""The seconds that a clip shows before and after its moment."""
Clips = dict[tuple[Path, Moment], Clip]
"""By a report's folder and its moment. Moments that lie close share one."""


def cut_matches(
    matches: Sequence[Match], query: str, out: Path, places: Sequence[Path] = ()
) -> tuple[Clips, list[str]]:
    """Cut into `out`/private. Return the clips, and why any are missing.

    `places` are videos, and folders of them, among which to look for those that have moved.
    """
    if missing := [place for place in places if not place.exists()]:
        raise ZooError(f"{missing[0]}: no such video or folder.")
    clips, problems, finder = Clips(), [], _Finder(places)
    about = re.sub(r"\W+", "-", query.lower()).strip("-")[:40]
    for match in matches:
        try:
            files, stream = finder.videos_of(match), match.report.settings.stream
            suffix = suffix_for(files[0], stream)
            for moments, start, end in _stretches(match.moments):
                name = f"{about}_{match.case}_{floor(start):05d}-{floor(end):05d}s{suffix}"
                with outputs.file(file := out / PRIVATE / name, "clip") as staged:
                    clip = replace(cut(files, start, end, staged, stream), file=file)
                clips |= {(match.folder, moment): clip for moment in moments}
        except ZooError as error:
            problems.append(str(error))
    return clips, problems


def _stretches(moments: Iterable[Moment]) -> Iterator[tuple[list[Moment], float, float]]:
    """Join the moments whose clips would overlap. They come in order of their starts."""
    run: list[Moment] = []
    for moment in (*moments, None):
        end = max((each.end for each in run), default=0.0) + MARGIN
        if run and (moment is None or moment.start - MARGIN > end):
            yield run, max(run[0].start - MARGIN, 0.0), end
            run = []
        run += [moment] if moment else []


class _Finder:
    """Knows a video by its fingerprint alone, so a namesake is never cut."""

    def __init__(self, places: Sequence[Path]) -> None:
        self._given = [v for p in places for v in (videos_under(p, PRIVATE) if p.is_dir() else [p])]
        self._fingerprint = cache(lambda file: fingerprint([file]))
        self._key = cache(read_key)

    def videos_of(self, match: Match) -> list[Path]:
        if not (wanted := match.report.parts):
            raise ZooError(
                f"{match.folder}: this report knows no video to cut. It is of frames, or of the "
                "first release: run `zoo report` on the video."
            )
        home = match.folder.resolve().parent
        entry = self._key(home).cases.get(match.case)
        last = [Path(file) for file in entry.files] if entry else []
        found: dict[str | None, Path] = {}
        for file in self._candidates(last, home):
            found.setdefault(self._fingerprint(file), file)
            if all(part in found for part in wanted):
                return [found[part] for part in wanted]
        if not last:
            raise ZooError(
                f"{match.folder}: no key says where its video is. Add --videos with the video, or "
                "with a folder that holds it."
            )
        gone = next((f for f in last if self._fingerprint(f) not in wanted), last[0])
        fate = "is no longer the video that was reported" if gone.exists() else "has moved"
        raise ZooError(
            f"{match.case}: {gone} {fate}. Add --videos with the folder that holds it now, or run "
            "`zoo cases` on that folder, which mends the key."
        )

    def _candidates(self, last: Sequence[Path], home: Path) -> Iterator[Path]:
        """A video may only have been renamed, or lie beside its report."""
        yield from (*last, *self._given)
        for folder in dict.fromkeys([*(file.parent for file in last), home]):
            if folder.is_dir():
                yield from filter(is_video, files_in(folder))

"""How well `zoo data import --speech` hears synthetic narration over real frames.

pip install piper-tts jiwer
python benchmarks/narration.py cholect50/ --work runs/narration --whisper openai/whisper-small

With --tuning it uses the one voice and script on which the settings were chosen. Without, the
others. Videos and transcripts are kept in the folder --work, and made only if they are missing.
"""

import json
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import jiwer
import typer

from narration_videos import NARRATORS, make_videos
from zoo._util.words import words
from zoo.cli.shared import print_table
from zoo.data.cells import Clock
from zoo.data.manifest import read_rows
from zoo.facts.lexicon import load_lexicon
from zoo.importers.media import Media
from zoo.importers.speech.narration import Narration, Speech, transcripts_of

Line = tuple[float, float, str]
TUNING, NOISES = "VID68", ("silence", "suction")
LEXICON = load_lexicon("cholecystectomy")


def terms(text: str) -> Counter[tuple[str, str]]:
    """Count the lexicon's instruments, verbs and targets, in any of the spellings that it lists."""
    rest, found = words(text), Counter[tuple[str, str]]()
    while rest:
        length = next((n for n in (3, 2) if tuple(rest[:n]) in LEXICON.phrases), 1)
        roles = LEXICON.phrases.get(tuple(rest[:length]), {})
        found.update((r, roles[r]) for r in ("instrument", "verb", "target") if r in roles)
        rest = rest[length:]
    return found


def compare(truth: Sequence[Line], heard: Sequence[Line]) -> Counter[str]:
    """A caption counts for the one sentence that it overlaps most."""
    own: list[list[Line]] = [[] for _ in truth]
    for line in heard:
        overlaps = [min(end, line[1]) - max(start, line[0]) for start, end, _ in truth]
        own[overlaps.index(max(overlaps))].append(line)
    counts = Counter[str](sentences=len(truth))
    for (start, end, text), lines in zip(truth, own, strict=True):
        counts["timed"] += any(abs(a - start) <= 1 and abs(b - end) <= 1 for a, b, _ in lines)
        said, written = terms(text), terms(" ".join(line[2] for line in lines))
        counts.update(terms=said.total(), right=(said & written).total())
        counts["invented"] += (written - said).total()
    spoken, typed = (" ".join(words(" ".join(x[2] for x in lines))) for lines in (truth, heard))
    counts["words"] = len(spoken.split())
    counts["errors"] = round(jiwer.wer(spoken, typed) * counts["words"])
    return counts


def _heard(media: Media, folder: Path) -> dict[str, list[Line]]:
    seconds = Clock().seconds
    return {
        video.stem: [
            (seconds(row.cells["start"]), seconds(row.cells["end"]), row.cells["caption"])
            for row in read_rows(file, ["caption"], {})
        ]
        for video, file in transcripts_of(media, folder).items()
    }


def _cells(counts: Counter[str]) -> list[str]:
    pairs = (("timed", "sentences"), ("right", "terms"))
    shares = (f"{counts[a] / counts[b]:.0%} ({counts[a]} of {counts[b]})" for a, b in pairs)
    return [*shares, str(counts["invented"]), f"{counts['errors'] / counts['words']:.1%}"]


def main(
    data: Annotated[Path, typer.Argument(help="CholecT50's challenge validation release.")],
    work: Annotated[Path, typer.Option(help="A folder for the videos and the transcripts.")],
    whisper: Annotated[list[str], typer.Option(help="A Whisper to measure.")],
    unprompted: Annotated[bool, typer.Option(help="Also measure without the lexicon.")] = True,
    tuning: bool = False,
) -> None:
    """Transcribe the videos, and compare each caption with what was said."""
    names = [name for name in NARRATORS if (name == TUNING) == tuning]
    make_videos(data, work / "videos", [*names, *NOISES])
    media, rows = Media([work / f"videos/{name}.mp4" for name in (*names, *NOISES)], None), []
    truth = {name: json.loads((work / f"videos/{name}.json").read_bytes()) for name in names}
    for model in whisper:
        for prompt, lexicon in [("lexicon", LEXICON), ("none", None)][: 1 + unprompted]:
            folder, began = work / f"{Path(model).name}-{prompt}", time.process_time()
            done = Narration(media, Speech(lexicon, model)).transcribe(folder)
            heard, spent = _heard(media, folder), time.process_time() - began
            each = {name: compare(truth[name], heard.get(name, [])) for name in names}
            minutes = sum(end - start for name in names for start, end, _ in truth[name]) / 60
            noise = str(sum(len(heard.get(name, [])) for name in NOISES))
            cost = f"{spent / minutes:.0f}" if len(done) >= len(names) else ""
            rows.append([model, prompt, "all", *_cells(sum(each.values(), Counter())), noise, cost])
            rows += [["", "", name, *_cells(each[name]), "", ""] for name in names if not tuning]
    header = ["Whisper", "prompt", "video", "within a second", "terms right", "terms invented"]
    header += ["word errors", "captions of noise", "CPU s a minute of speech"]
    print_table(header, rows)


if __name__ == "__main__":
    typer.run(main)

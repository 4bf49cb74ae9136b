"""`zoo data import --speech`: a transcript for each video that has none yet."""

import io
import wave
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from zoo._util.progress import note, track
from zoo._util.words import words
from zoo.data.inputs import is_video
from zoo.errors import ZooError, counted, some, warn
from zoo.facts.lexicon import Lexicon
from zoo.importers.media import Media, Operation
from zoo.importers.speech import sound, voice
from zoo.importers.speech.sentences import Transcriber
from zoo.importers.speech.transcripts import (
    Sentence,
    find_transcript,
    maybe_names,
    write_transcript,
)
from zoo.importers.speech.whisper import DEFAULT, Whisper, require_extra
from zoo.video.fingerprints import fingerprint
from zoo.video.packets import Span


@dataclass(frozen=True)
class Speech:
    lexicon: Lexicon | None = None
    whisper: str | None = None
    language: str | None = None
    audio_track: int | None = None
    device: str = "auto"


def terms_of(lexicon: Lexicon | None) -> list[str]:
    """Return the phrases for Whisper's prompt, with those that it can best spare at the end."""
    if lexicon is None:
        return []
    file = lexicon.file
    tables = (file.instruments, file.targets, file.findings, file.verbs)
    names = [name.replace("_", " ") for table in tables for name in table]
    seen = {word for name in names for word in words(name)}
    for phrase in (phrase for table in tables for others in table.values() for phrase in others):
        # Another form of a word that is there already teaches no spelling.
        if not all(any(word[:4] in known for known in seen) for word in words(phrase)):
            names.append(phrase)
            seen.update(words(phrase))
    return list(dict.fromkeys(names))


def videos_of(media: Media) -> dict[Path, str]:
    """Return each video with its fingerprint."""
    if not (videos := [file for file in media.recordings if is_video(file)]):
        raise ZooError(f"{media.root}: --speech needs videos, and here are only frames.")
    marks = {file: fingerprint([file]) for file in videos}
    if unread := [file for file in videos if not marks[file]]:
        raise ZooError(f"Could not read {some(unread)}.")
    return {file: str(mark) for file, mark in marks.items()}


def transcripts_of(media: Media, folder: Path) -> dict[Path, Path]:
    """Return the videos that have a transcript in this folder, each with that."""
    found = {file: find_transcript(folder, mark) for file, mark in videos_of(media).items()}
    return {file: transcript for file, transcript in found.items() if transcript}


class Narration:
    def __init__(self, media: Media, speech: Speech, stream: int | None = None) -> None:
        self._media, self._speech, self._stream = media, speech, stream
        self._videos = videos_of(media)

    @cached_property
    def _whisper(self) -> Whisper:
        speech = self._speech
        return Whisper(speech.whisper or DEFAULT, terms_of(speech.lexicon), speech.device)

    def transcribe(self, folder: Path) -> list[Path]:
        """Write the transcripts that `folder` lacks, one by one. Return the videos of those."""
        joined = {f: whole for whole in self._media.operations if whole.clear for f in whole.files}
        done, silent = list[Path](), list[str]()
        for recording in dict.fromkeys(joined.get(file, file) for file in self._videos):
            starts = self._media.starts(recording)
            if not (new := [f for f in starts if not find_transcript(folder, self._videos[f])]):
                continue
            if (number := self._track(list(starts))) is None:
                silent.append(f"{recording.name} has no audio track.")
                continue
            if not (found := _by_chapter(self._sentences(recording, number), starts)):
                silent.append(f"No speech was heard in {recording.name}.")
                continue
            known = set(words(" ".join(self._whisper.terms)))
            for file in new:  # A silent chapter gets an empty one, or all would be heard again.
                noted = [(s, maybe_names(s, known, self._whisper.is_proper)) for s in found[file]]
                write_transcript(folder, self._media.name(file), self._videos[file], noted)
                doubted = sum(bool(names) for _, names in noted)
                warning = f", of which {doubted} may hold a name" if doubted else ""
                note(f"{file.name}: {counted(len(noted), 'sentence')}{warning}.")
            done += new
        if silent and not transcripts_of(self._media, folder):
            raise ZooError(f"{' '.join(silent)} Give a table or subtitles as --captions instead.")
        for message in silent:
            warn(message)
        return done

    def _track(self, files: Sequence[Path]) -> int | None:
        tracks = next(filter(None, (sound.tracks(file, self._stream) for file in files)), [])
        if (asked := self._speech.audio_track) is not None and tracks and asked not in tracks:
            raise ZooError(f"{files[0]}: no audio track {asked}. It has {some(sorted(tracks))}.")
        if asked is None and tracks[1:]:
            warn(
                f"{files[0].name}: audio track {tracks[0]} is read, and not {some(tracks[1:])}. "
                "Choose another with --audio-track."
            )
        return None if not tracks else tracks[0] if asked is None else asked

    def _sentences(self, recording: Path | Operation, number: int) -> list[Sentence]:
        require_extra()
        starts, length = self._media.starts(recording), self._media.length(recording)
        read = partial(sound.read_sound, starts, length, number, self._stream)
        if not (spans := voice.find_speech(read())):
            return []
        asked = self._speech.language
        transcriber = Transcriber(self._whisper, asked and self._whisper.language_code(asked))
        heard = track(voice.utterances(read(), spans), f"Transcribing {recording.name}", len(spans))
        found = list(transcriber.sentences(heard))
        if lost := [f"{start:.0f}-{end:.0f} s" for start, end in transcriber.lost]:
            warn(f"{recording.name}: Whisper could not make out the speech at {some(lost)}.")
        if not asked and (languages := {sentence.language for sentence in found}) - {"en"}:
            note(f"{recording.name}: taken to be in {some(sorted(languages))}. See --language.")
        return found

    def clips(self, file: Path, spans: Sequence[Span]) -> Iterator[bytes]:
        """Yield the sound of each span as a WAV file. Their starts must ascend."""
        number = self._track([file]) or 0
        tape = sound.Tape(sound.read_sound({file: 0.0}, None, number, self._stream))
        for start, end in spans:
            times = max(start - voice.MARGIN, 0), end + voice.MARGIN
            clip = tape.cut(*(round(time * sound.RATE) for time in times))
            with wave.open(content := io.BytesIO(), "wb") as writer:
                writer.setparams((1, 2, sound.RATE, 0, "NONE", ""))
                writer.writeframes((32767 * voice.loud(clip)).astype("<i2").tobytes())
            yield content.getvalue()


def _by_chapter(
    sentences: Sequence[Sentence], starts: Mapping[Path, float]
) -> dict[Path, list[Sentence]]:
    """Put each sentence in the chapter in which it begins, and on that one's clock."""
    found = defaultdict(list)
    for sentence in sentences:
        file = max(
            (f for f in starts if starts[f] <= sentence.start + 0.01), key=starts.__getitem__
        )
        start, end = max(sentence.start - starts[file], 0), sentence.end - starts[file]
        found[file].append(replace(sentence, start=start, end=end))
    return found

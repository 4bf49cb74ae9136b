"""METEOR 1.5 (Denkowski and Lavie 2014), through the jar that pycocoevalcap ships."""

import atexit
import contextlib
import functools
import queue
import subprocess
import threading
from collections import deque
from collections.abc import Sequence
from typing import IO, ClassVar

import numpy as np

from zoo.evaluation.java import bundled_jar, java_command
from zoo.evaluation.metric import Metric, Statistics, Unavailable

JAR = "meteor/meteor-1.5.jar"
TIMEOUT = 180.0
"""Seconds to wait for any one line. Loading the paraphrase table takes about ten."""


class _Process:
    """Threads do the reading and writing, so a process that dies or stalls cannot hang us."""

    def __init__(self, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace"
        )
        self._lines: queue.Queue[str | None] = queue.Queue()
        self._errors: deque[str] = deque(maxlen=8)
        self._complaints = threading.Thread(
            target=self._errors.extend, args=(self._process.stderr,), daemon=True
        )
        self._complaints.start()
        threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True).start()
        atexit.register(self._process.kill)

    def _read(self, output: IO[str]) -> None:
        for line in output:
            self._lines.put(line)
        self._lines.put(None)

    def _write(self, pipe: IO[str], requests: Sequence[str]) -> None:
        with contextlib.suppress(OSError):  # The reader reports a dead process.
            pipe.write("".join(f"{request}\n" for request in requests))
            pipe.flush()

    def ask(self, requests: Sequence[str], answers: int) -> list[list[float]]:
        threading.Thread(
            target=self._write, args=(self._process.stdin, requests), daemon=True
        ).start()
        rows: list[list[float]] = []
        line = None
        try:
            while len(rows) < answers and (line := self._lines.get(timeout=TIMEOUT)):
                rows.append([float(value) for value in line.split()])
            problem = "stopped"
        except queue.Empty:
            problem = f"gave no answer in {TIMEOUT:g} s"
        except ValueError:
            problem = f"answered {line!r}"
        if len(rows) == answers:
            return rows
        self._process.kill()
        self._complaints.join(1)
        _running.cache_clear()
        raise Unavailable(f"METEOR's process {problem}. {' '.join(''.join(self._errors).split())}")


@functools.cache
def _running(*command: str) -> _Process:
    """Start the process once in a program's life: it takes ten seconds and a gigabyte."""
    try:
        return _Process(command)
    except OSError as error:
        raise Unavailable(f"Java did not start: {error}.") from None


def _command() -> list[str]:
    jar = str(bundled_jar(JAR))
    return [*java_command(), "-Xmx2G", "-jar", jar, "-", "-", "-stdio", "-l", "en", "-norm"]


def _field(sentence: str) -> str:
    return " ".join(sentence.replace("|", " ").split())


class Meteor(Metric):
    names = ("meteor",)
    columns: ClassVar = {"meteor": "METEOR"}
    default = True
    resamples = False
    version = "1.5"

    def check(self) -> None:
        _command()

    def statistics(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Statistics:
        requests = [
            " ||| ".join(["SCORE", *map(_field, group), _field(sentence)])
            for sentence, group in zip(predictions, references, strict=True)
        ]
        return np.array(_running(*_command()).ask(requests, len(requests)))

    def summarise(self, statistics: Statistics) -> dict[str, float]:
        request = " ||| ".join(["EVAL", *(" ".join(map(str, row)) for row in statistics.tolist())])
        return {"meteor": _running(*_command()).ask([request], len(statistics) + 1)[-1][0]}

"""SPICE (Anderson et al. 2016). The user supplies Stanford CoreNLP 3.6.0 and Java 8."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from zoo.errors import ZooError
from zoo.evaluation.java import bundled_jar, java_command
from zoo.evaluation.metric import Metric, Statistics, Unavailable
from zoo.files import read_json, write_json

CORENLP = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
TIMEOUT = 3600.0


def _command() -> list[str]:
    folder = os.environ.get("ZOO_SPICE_JARS")
    jars = [Path(folder or "").expanduser().resolve() / name for name in CORENLP]
    if not (folder and all(jar.is_file() for jar in jars)):
        raise Unavailable(
            f"SPICE needs {' and '.join(CORENLP)}. Set ZOO_SPICE_JARS to their folder, and "
            "ZOO_SPICE_JAVA to a Java 8."
        )
    spice = bundled_jar("spice/spice-1.0.jar")
    path = os.pathsep.join(map(str, [spice, spice.parent / "lib" / "*", *jars]))
    return [*java_command("ZOO_SPICE_JAVA"), "-Xmx8G", "-cp", path, "edu.anu.spice.SpiceScorer"]


class Spice(Metric):
    names = ("spice",)
    columns: ClassVar = {"spice": "SPICE"}
    version = "1.0"

    def check(self) -> None:
        _command()

    def statistics(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Statistics:
        pairs = enumerate(zip(predictions, references, strict=True))
        requests = [{"image_id": i, "test": text, "refs": list(refs)} for i, (text, refs) in pairs]
        with tempfile.TemporaryDirectory() as folder:
            asked, answer = Path(folder, "in.json"), Path(folder, "out.json")
            write_json(asked, requests)
            command = [*_command(), str(asked), "-out", str(answer), "-silent"]
            try:
                done = subprocess.run(command, cwd=folder, capture_output=True, timeout=TIMEOUT)
            except subprocess.TimeoutExpired:
                raise Unavailable(f"SPICE's process gave no answer in {TIMEOUT:g} s.") from None
            if done.returncode or not answer.is_file():
                complaint = " ".join(done.stderr.decode(errors="replace").split())[-500:]
                raise Unavailable(f"SPICE's process stopped (it needs Java 8). {complaint}")
            try:
                found = {int(r["image_id"]): r["scores"]["All"]["f"] for r in read_json(answer)}
                return np.array([[float(found[index])] for index in range(len(requests))])
            except (ZooError, KeyError, TypeError, ValueError) as error:
                raise Unavailable(f"SPICE's answer could not be read: {error!r}") from None

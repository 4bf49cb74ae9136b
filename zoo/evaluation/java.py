"""Running the jars that pycocoevalcap ships. Its own wrappers are too fragile to use."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import pycocoevalcap
from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS

from zoo.errors import ZooError
from zoo.text.metric import Unavailable


def java_command(variable: str = "ZOO_JAVA") -> list[str]:
    """Return the Java that the variable names, or that on the PATH, with a fixed locale."""
    wanted = os.environ.get(variable) or "java"
    java = shutil.which(wanted)
    if java is None:
        raise Unavailable(f"`{wanted}` was not found. Install Java, or set {variable} to its path.")
    # METEOR prints and parses numbers in the default locale, and dies on a decimal comma.
    return [java, "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]


def bundled_jar(relative: str) -> Path:
    jar = Path(next(iter(pycocoevalcap.__path__))) / relative
    if not jar.is_file():
        raise Unavailable(f"{jar} is missing. Install pycocoevalcap again.")
    return jar


TIMEOUT = 600


def ptb_tokenise(sentences: Sequence[str]) -> list[str]:
    """Run Stanford's Penn Treebank tokeniser, as the COCO caption benchmark does."""
    jar = bundled_jar("tokenizer/stanford-corenlp-3.4.1.jar")
    program = ["-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer"]
    # Any line separator inside a sentence would move every later one to the wrong sample.
    text = "".join(" ".join(sentence.split()) + "\n" for sentence in sentences)
    try:
        done = subprocess.run(
            [*java_command(), *program, "-preserveLines", "-lowerCase"],
            input=text,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise ZooError(f"The PTB tokeniser gave no answer in {TIMEOUT} s.") from None
    lines = done.stdout.split("\n")[: len(sentences)]
    if done.returncode or len(lines) != len(sentences):
        raise ZooError(f"The PTB tokeniser failed: {done.stderr.strip()[-500:]}")
    return [" ".join(word for word in line.split() if word not in PUNCTUATIONS) for line in lines]

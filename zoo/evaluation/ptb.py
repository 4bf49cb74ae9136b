"""Stanford's Penn Treebank tokeniser, as the COCO caption benchmark applies it."""

import subprocess
from collections.abc import Sequence

from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS

from zoo.errors import ZooError
from zoo.evaluation.java import bundled_jar, java_command

TIMEOUT = 600


def tokenise(sentences: Sequence[str]) -> list[str]:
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

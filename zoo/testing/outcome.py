"""Running checks, and saying how each went.

A check is a function. Its name is its title, and its docstring says how to mend a failure.
"""

import inspect
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.text.metric import Unavailable

T = TypeVar("T")


class CheckFailed(ZooError, AssertionError):
    """A component broke the contract of its kind."""


@dataclass(frozen=True)
class Outcome:
    check: str
    status: Literal["passed", "failed", "skipped"]
    reason: str = ""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise CheckFailed(problem)


def require_shape(what: str, tensor: Tensor, *shape: int) -> None:
    require(tensor.shape == shape, f"{what} has shape {list(tensor.shape)}, not {list(shape)}.")


def require_same(a: Tensor, b: Tensor, problem: str, tolerance: float = 1e-4) -> None:
    require(a.shape == b.shape, f"{problem} (shape {list(a.shape)} against {list(b.shape)}).")
    if not torch.allclose(a.float(), b.float(), rtol=tolerance, atol=tolerance):
        raise CheckFailed(f"{problem} (by up to {(a.float() - b.float()).abs().max():.2g}).")


def _failure(title: str, error: Exception, advice: str) -> Outcome:
    if isinstance(error, Unavailable):
        return Outcome(title, "skipped", str(error))
    if isinstance(error, ZooError):
        return Outcome(title, "failed", f"{error} {advice}".strip())
    libraries = (Path(torch.__file__).parent, Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not any(map(Path(f.filename).is_relative_to, libraries))]
    place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
    return Outcome(title, "failed", f"{type(error).__name__}{place}: {error}\n{advice}".strip())


def run_checks(checks: Sequence[Callable[[T], None]], build: Callable[[], T]) -> list[Outcome]:
    """Give each check a fresh subject. The others rest on the first, so its failure ends all."""
    found: list[Outcome] = []
    for check in checks:
        title, advice = "builds", ""
        with torch.random.fork_rng([]), torch.no_grad():
            torch.default_generator.manual_seed(0)
            try:
                subject = build()
                title = check.__name__.replace("_", " ")
                advice = " ".join((inspect.getdoc(check) or "").split())
                check(subject)
                found.append(Outcome(title, "passed"))
            except Exception as error:
                found.append(_failure(title, error, advice))
        if found[0].status != "passed":
            break
    return found


def raise_failures(subject: str, found: Sequence[Outcome]) -> None:
    if failed := [f"- {o.check}: {o.reason}" for o in found if o.status == "failed"]:
        raise CheckFailed("\n".join([f"{subject} fails:", *failed]))

"""surgical-zoo: turn surgical images into sentences. Research software, not a medical device."""

import importlib
from typing import TYPE_CHECKING, Any

from zoo.errors import ZooError, ZooWarning
from zoo.registry import Registrar, hookimpl, list_models, register
from zoo.version import __version__

if TYPE_CHECKING:
    from zoo.captioner import Caption, Captioner, load, train
    from zoo.data.graph import SceneGraph
    from zoo.evaluation.evaluate import evaluate
    from zoo.evaluation.scoring import Scores, score
    from zoo.facts.beliefs import StatedFact
    from zoo.leaderboard.run import benchmark


__all__ = [
    "Caption",
    "Captioner",
    "Registrar",
    "SceneGraph",
    "Scores",
    "StatedFact",
    "ZooError",
    "ZooWarning",
    "__version__",
    "benchmark",
    "evaluate",
    "hookimpl",
    "list_models",
    "load",
    "register",
    "score",
    "train",
]

# Imported on first use, so that `import zoo` does not import torch.
_LAZY = {
    "Caption": "zoo.captioner",
    "Captioner": "zoo.captioner",
    "SceneGraph": "zoo.data.graph",
    "Scores": "zoo.evaluation.scoring",
    "StatedFact": "zoo.facts.beliefs",
    "benchmark": "zoo.leaderboard.run",
    "evaluate": "zoo.evaluation.evaluate",
    "load": "zoo.captioner",
    "score": "zoo.evaluation.scoring",
    "train": "zoo.captioner",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__

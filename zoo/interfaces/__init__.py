"""What a plugin implements, and what passes between the parts."""

from zoo.data.batches import Batch, Neighbour
from zoo.data.neighbours import Neighbours
from zoo.data.sample import Data, Dataset, Mask, Sample
from zoo.interfaces.answers import Answer, Candidate
from zoo.interfaces.parts import (
    OBJECT,
    RELATION,
    Decoder,
    Encoder,
    Feature,
    Features,
    Memory,
    MemoryShape,
    Reward,
    Tensors,
)
from zoo.interfaces.phases import PhaseModel
from zoo.interfaces.portable import Arrays, Portable, PortableReader, Run, Traced
from zoo.interfaces.teaching import Syllabus, Teachable
from zoo.interfaces.whole import Look, Model
from zoo.recipe import Search
from zoo.text import Vocabulary
from zoo.text.metric import Metric

__all__ = [
    "OBJECT",
    "RELATION",
    "Answer",
    "Arrays",
    "Batch",
    "Candidate",
    "Data",
    "Dataset",
    "Decoder",
    "Encoder",
    "Feature",
    "Features",
    "Look",
    "Mask",
    "Memory",
    "MemoryShape",
    "Metric",
    "Model",
    "Neighbour",
    "Neighbours",
    "PhaseModel",
    "Portable",
    "PortableReader",
    "Reward",
    "Run",
    "Sample",
    "Search",
    "Syllabus",
    "Teachable",
    "Tensors",
    "Traced",
    "Vocabulary",
]

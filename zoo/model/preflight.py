"""Before any training or scoring: find every sample that cannot be read, and fill the cache."""

from collections.abc import Sequence

import torch

from zoo._util.progress import track
from zoo.data.batches import Item, Reader, ahead, chunks, embed
from zoo.data.sample import Sample
from zoo.errors import ZooError, listed
from zoo.interfaces import Feature
from zoo.model.distributed import Team

BATCH_SIZE = 16


def _refuse(problems: list[str], total: int) -> None:
    if problems:
        # Many samples with one cause, such as no graphs at all, need its remedy once.
        lines = listed(line for problem in problems for line in problem.split("\n"))
        raise ZooError(f"{len(problems)} of {total} samples cannot be used.\n{lines}")


@torch.no_grad()
def preflight(feature: Feature, reader: Reader, samples: Sequence[Sample], team: Team) -> None:
    def read(sample: Sample) -> Item | str:
        try:
            feature.check(sample)
            return reader.item(sample)
        except ZooError as error:
            return str(error)

    def work(share: Sequence[Sample]) -> list[str]:
        problems: list[str] = []
        batches = ahead(lambda part: list(map(read, part)), chunks(share, BATCH_SIZE))
        for batch in track(batches, "Reading", -(-len(share) // BATCH_SIZE)):
            problems += [item for item in batch if isinstance(item, str)]
            if not problems:
                missed = [item for item in batch if isinstance(item, Item) and item.cache_entry]
                embed(feature, missed, team.device)
        return problems

    feature.eval()
    _refuse(team.map(work, samples), len(samples))

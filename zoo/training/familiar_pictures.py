"""After training: learning what the training frames look like, to know the unfamiliar."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor

from zoo._util.progress import track
from zoo.data.batches import Reader, assemble, chunks
from zoo.data.sample import Sample
from zoo.model import familiarity
from zoo.model.distributed import Team
from zoo.model.loaded import LoadedModel

MOST, BATCH_SIZE = 3000, 16


@torch.no_grad()
def learn_familiarity(
    model: LoadedModel,
    samples: Sequence[Sample],
    base: LoadedModel | None,
    team: Team,
    *,
    taught: bool = False,
) -> None:
    """Give a model that reads pixels its test for unfamiliar pictures."""
    pictures = [sample for sample in samples if sample.image is not None and not sample.features]
    if model.feature.track != "image" or not pictures:
        return
    pictures = pictures[:: -(-len(pictures) // MOST)]
    network, reader = model.network.eval(), Reader(model.feature, cached=True).follow(samples)

    def work(share: Sequence[Sample]) -> list[Tensor]:
        found: list[Tensor] = []
        batches = reader.batches(chunks(share, BATCH_SIZE))
        for items in track(batches, "Learning what is familiar", -(-len(share) // BATCH_SIZE)):
            batch = assemble(model.feature, items, network.device)
            if not (vectors := network.appearances(batch, model.search())):
                break
            found += [vector.to("cpu", copy=True) for vector in vectors]
        return found

    if not (vectors := team.map(work, pictures)):
        return
    parent = None
    if base and base.config.familiarity:
        distance = copy.deepcopy(base.network.get_submodule(familiarity.KEY))
        parent = base.config.familiarity, distance.cpu()
    groups = [sample.group or "" for sample in pictures]
    choose = familiarity.moved_test if taught else familiarity.best_test
    if test := choose(torch.stack(vectors), groups, parent):
        network.add_module(familiarity.KEY, test[1].to(team.device))
        model.config = model.config.model_copy(update={"familiarity": test[0]})

import pytest
import torch
from torch.nn import functional as F

import zoo
from support import small_demo, tiny_recipe
from zoo.data.batches import Item, assemble
from zoo.data.sample import Sample
from zoo.interfaces.whole import _without_end
from zoo.model.network import of_tokens, with_own_words
from zoo.model.search import for_sentences
from zoo.recipe import SCSTPhase, Search, XEPhase
from zoo.text import END, END_WORD, PAD, START, TextRules, Vocabulary
from zoo.training.objectives import CrossEntropy, SelfCritical, advantages
from zoo.training.optimiser import rate_factor

CAPTIONS = [
    "a hook cuts fat and a grasper lifts it",
    "a clip closes the duct",
    "suction clears blood",
]
SAMPLES = [Sample(str(i), (text,)) for i, text in enumerate(CAPTIONS)]
VOCABULARY = Vocabulary.learn(CAPTIONS, TextRules())


def critic(**options):
    phase = SCSTPhase(objective="scst", epochs=1, **options)
    return SelfCritical(phase, VOCABULARY.rules, Search(max_length=12), SAMPLES)


def rewards(objective, *texts):
    return objective.rewards([f"{text} {END_WORD}" for text in texts], SAMPLES[:1])[0]


@pytest.mark.parametrize("reward", ["cider-d", "bleu", "rouge-l"])
def test_a_sentence_cut_off_after_and_a_earns_less(reward):
    whole, cut = rewards(critic(reward=reward), CAPTIONS[0], "a hook cuts fat and a")
    assert cut < whole == pytest.approx(10 if reward == "cider-d" else 1)


def test_the_end_counts_as_a_word():
    assert critic().rewards(CAPTIONS[:1], SAMPLES[:1]) < rewards(critic(), CAPTIONS[0])


def test_weighted_rewards_add_up():
    cider, bleu = (rewards(critic(reward=name), "a hook cuts it") for name in ("cider-d", "bleu"))
    both = rewards(critic(reward={"cider-d": 0.5, "bleu": 2}), "a hook cuts it")
    assert both == pytest.approx(0.5 * cider + 2 * bleu)


def test_only_steps_up_to_the_end_get_gradient():
    logits = torch.randn(1, 1, 3, 8, requires_grad=True)
    (-of_tokens(logits, torch.tensor([[[5, END, PAD]]]), 1).sum()).backward()
    assert (logits.grad[0, 0].abs().sum(-1) > 0).tolist() == [True, True, False]
    assert logits.grad[0, 0, 0, 5] < 0


@pytest.mark.parametrize(
    ("baseline", "expected"),
    [("greedy", [1, 5]), ("beam-mean", [-2, -1, 3]), ("sample-mean", [-3, -1.5, 4.5])],
)
def test_baselines(baseline, expected):
    assert advantages(torch.tensor([[1.0, 2, 6]]), baseline)[0].tolist() == expected
    assert not advantages(torch.full((1, 3), 0.1), baseline).any()


@pytest.mark.parametrize(("sample", "greedy"), [(True, True), (True, False), (False, False)])
def test_a_networks_rollouts_are_those_of_the_plain_protocol(tiny_run, sample, greedy):
    """A cold draw is the greedy sentence, so both ways must write and score the same."""
    network = zoo.load(tiny_run, precision="fp32").network
    batch = assemble(network.feature, [Item(s) for s in small_demo().split("val")], network.device)
    search = Search(beam=2, sample=sample, top_k=1 if sample else None, max_length=21)
    fast = network.rollouts(batch, search, 2, greedy)
    plain = zoo.interfaces.Model.rollouts(network, batch, search, 2, greedy)
    assert fast.sentences == plain.sentences
    torch.testing.assert_close(fast.log_probability, plain.log_probability)


def test_references_of_any_number_and_length_give_the_sum_of_their_losses(tiny_run):
    model, graph = zoo.load(tiny_run, precision="fp32"), small_demo().split("val")[0].graph
    groups = [("a", "a suction is suctioning blood " * 3, "kidney tissue"), ("a forcep",)]
    objective = CrossEntropy(XEPhase(objective="xe", epochs=1, label_smoothing=0.1), model.network)
    items = [Item(Sample("x", group, graph=graph)) for group in groups]
    context, state = model.network.start(model.network.features(items[:1]))
    expected = 0
    for text in (*groups[0], *groups[1]):
        ids = model.vocabulary.encode(text)
        logits, _ = model.network.decoder(torch.tensor([[[START, *ids[:-1]]]]), context, state)
        expected += F.cross_entropy(
            logits[0, 0], torch.tensor(ids), reduction="sum", label_smoothing=0.1
        )
    torch.testing.assert_close(objective(model.network, items, 0)[0], expected)


def test_scheduled_sampling_swaps_its_share_of_the_inputs(tiny_run):
    torch.manual_seed(0)
    network = zoo.load(tiny_run, precision="fp32").network
    context, state = network.start(network.features([Item(small_demo().split("val")[0])]))
    inputs = F.pad(torch.full((1, 200, 10), PAD), (1, 0), value=START)
    mixed = with_own_words(network.decoder, inputs, context, for_sentences(state, 200), 0.3)
    assert (mixed[..., 0] == START).all()
    assert (mixed[..., 1:] != PAD).float().mean().item() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("step", [1, 5000, 10_000, 40_000])
def test_the_noam_schedule_is_the_paper_s(step):
    phase = zoo.recipe.load_recipe("m2t-paper").phase[0]
    expected = 512**-0.5 * min(step**-0.5, step * 10_000**-1.5)
    assert phase.lr * rate_factor(phase, step, 50_000) == pytest.approx(expected, rel=1e-3)


def test_a_warm_up_below_one_is_a_share_of_the_phase():
    phase = tiny_recipe({"xe.warmup": 0.1, "xe.schedule": "cosine"}).phase[0]
    factors = [rate_factor(phase, step, 200) for step in (10, 20, 111, 200)]
    assert factors == pytest.approx([0.5, 1, 0.5, 0], abs=1e-3)


def test_a_whole_model_is_not_taught_to_end_a_sentence_that_was_cut_off():
    log_p = torch.tensor([[[-1.0, -2.0, 0.0], [-1.0, -2.0, -3.0], [-4.0, 0.0, 0.0]]])
    found = _without_end(log_p, torch.tensor([[True, False, True]]))
    # A model that scores a sentence as one token has no end to leave out.
    assert found.sum(-1).tolist() == [[-1.0, -6.0, -4.0]]

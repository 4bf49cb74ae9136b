import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zoo
from support import SCENE
from zoo.interfaces import Decoder
from zoo.model.search import beam_search, draw, roll_out, search
from zoo.recipe import Search
from zoo.text import END, PAD, START, UNKNOWN

WORDS = range(4, 8)
V = 8


class Table(Decoder):
    """Probabilities from a table of [sample, word before last, last word, next word]."""

    def __init__(self, logits):
        super().__init__()
        self.logits, self.batch_sizes = logits, []

    def start(self, memory=None):
        return {"table": self.logits}, {"before": torch.full((len(self.logits), 1), START)}

    def forward(self, tokens, context, state):
        self.batch_sizes.append(len(tokens))
        rows = torch.arange(len(tokens))[:, None]
        logits = context["table"][rows, state["before"], tokens[..., 0]]
        return logits[:, :, None], {"before": tokens[..., 0]}

    def log_probability(self, sample, sentence):
        history, total = [START, START, *sentence], 0.0
        for i, token in enumerate(sentence):
            allowed = [*WORDS, END] if i else list(WORDS)
            row = self.logits[sample, history[i], history[i + 1]]
            total += float(row[token] - row[allowed].logsumexp(0))
        return total


def random_table(seed, samples=2):
    generator = torch.Generator().manual_seed(seed)
    return Table(2 * torch.randn(samples, V, V, V, generator=generator))


def every_sentence(length):
    for n in range(1, length):
        yield from ([*words, END] for words in itertools.product(WORDS, repeat=n))
    yield from map(list, itertools.product(WORDS, repeat=length))


def unpadded(tokens):
    return [token for token in tokens.tolist() if token != PAD]


@given(seed=st.integers(0, 10_000), penalty=st.sampled_from([0, 0.7, 2]))
def test_a_wide_beam_equals_brute_force(seed, penalty):
    table = random_table(seed)
    options = Search(beam=64, max_length=3, length_penalty=penalty)
    found = beam_search(table, *table.start(), options, keep=3)
    for sample in range(2):
        ranked = sorted(
            every_sentence(3), key=lambda s: -table.log_probability(sample, s) / len(s) ** penalty
        )
        assert [unpadded(row) for row in found.tokens[sample]] == ranked[:3]
        expected = table.log_probability(sample, ranked[0])
        assert found.log_probability[sample, 0] == pytest.approx(expected, abs=1e-4)
        confidence = math.exp(expected / len(ranked[0]))
        assert found.confidence[sample, 0] == pytest.approx(confidence, abs=1e-4)


@given(seed=st.integers(0, 10_000), penalty=st.sampled_from([0, 1]))
def test_a_beam_of_one_is_greedy(seed, penalty):
    table, options = random_table(seed, 4), Search(beam=1, max_length=6, length_penalty=penalty)
    beam = beam_search(table, *table.start(), options)
    greedy = roll_out(table, *table.start(), options, greedy=1)
    assert torch.equal(beam.tokens, greedy.tokens)
    torch.testing.assert_close(beam.log_probability, greedy.log_probability)


def test_a_beam_finds_the_sentence_that_greedy_misses():
    p = torch.full((1, V, V, V), 1e-9)
    p[0, :, START, 4:6] = torch.tensor([0.6, 0.4])
    p[0, :, 4, 6:8] = torch.tensor([0.55, 0.45])
    p[0, :, 5:8, END] = 1
    table = Table(p.log())
    for beam, sentence, probability in [(1, [4, 6, END], 0.33), (2, [5, END], 0.4)]:
        found = search(table, *table.start(), Search(beam=beam, max_length=5))
        assert unpadded(found.tokens[0, 0]) == sentence
        assert found.log_probability.exp().item() == pytest.approx(probability, abs=1e-5)


MODES = [{"beam": 1}, {"beam": 3}, {"beam": 9}, {"sample": True, "temperature": 50}]


@pytest.mark.parametrize("mode", MODES)
def test_no_special_token_is_written_however_likely(mode):
    table = random_table(0, 16)
    table.logits[..., [PAD, START, UNKNOWN]] = 100
    found = search(table, *table.start(), Search(max_length=6, **mode))
    for row in found.tokens[:, 0]:
        sentence = unpadded(row)
        assert row.tolist()[: len(sentence)] == sentence
        assert sentence[0] in WORDS
        assert set(sentence[:-1]) <= set(WORDS)
        assert sentence[-1] in (*WORDS, END)


@pytest.mark.parametrize("beam", [1, 3, 9])
def test_a_model_that_never_ends_gives_its_best_partial_sentence(beam):
    logits = torch.zeros(1, V, V, V)
    logits[..., END], logits[..., 6] = -30, 2
    table = Table(logits)
    found = search(table, *table.start(), Search(beam=beam, max_length=5))
    assert found.tokens[0, 0].tolist() == [6] * 5
    assert found.truncated.item()


@pytest.mark.parametrize("beam", [1, 2])
def test_finished_samples_leave_the_batch(beam):
    logits = torch.zeros(3, V, V, V)
    logits[0, ..., END], logits[1, ..., END], logits[2, ..., END] = 30, -30, 30
    table = Table(logits)
    found = search(table, *table.start(), Search(beam=beam, max_length=5))
    assert table.batch_sizes == [3, 3, 1, 1, 1]
    assert found.truncated[:, 0].tolist() == [False, True, False]


@given(seed=st.integers(0, 10_000))
def test_a_sample_s_result_does_not_depend_on_its_batch(seed):
    table, options = random_table(seed, 5), Search(beam=3, max_length=7)
    together = search(table, *table.start(), options)
    for sample in range(5):
        alone = Table(table.logits[sample : sample + 1])
        found = search(alone, *alone.start(), options)
        assert unpadded(found.tokens[0, 0]) == unpadded(together.tokens[sample, 0])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.1, 0.5, 0.0, 0.3, 0.1]),
        ({"temperature": 0.5}, [1 / 36, 25 / 36, 0, 9 / 36, 1 / 36]),
        ({"top_k": 2}, [0, 0.625, 0, 0.375, 0]),
        ({"top_p": 0.7}, [0, 0.625, 0, 0.375, 0]),
        ({"top_p": 0.4}, [0, 1, 0, 0, 0]),
    ],
)
def test_sampling_follows_the_stated_distribution(options, expected):
    log_p = torch.tensor([0.1, 0.5, 0.0, 0.3, 0.1]).log().expand(20_000, -1)
    drawn = draw(log_p, Search(**options), torch.Generator().manual_seed(0))
    shares = (drawn.bincount(minlength=5) / len(drawn)).tolist()
    assert shares == pytest.approx(expected, abs=0.012)
    assert [share == 0 for share in shares] == [p == 0 for p in expected]


@pytest.mark.parametrize("mode", MODES)
def test_the_only_host_synchronisation_is_one_stop_check_a_token(mode):
    table = random_table(1, 4)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        search(table, *table.start(), Search(max_length=6, **mode))
    # What other operators call inside their CPU kernels is no synchronisation on a GPU.
    calls = [event.name for event in profile.events() if event.cpu_parent is None]
    assert calls.count("aten::nonzero") == len(table.batch_sizes)
    assert not {"aten::item", "aten::is_nonzero", "aten::_local_scalar_dense"} & set(calls)


def test_seven_graphs_give_the_same_seven_sentences_in_any_batch(tiny_run):
    model = zoo.load(tiny_run, precision="fp32")
    labels = ["kidney", "suction", "bipolar_forceps", "prograsp_forceps", "suction", "kidney"]
    graphs = [
        zoo.SceneGraph(
            width=320,
            height=256,
            objects=[
                {"label": label, "box": [30 * i + n, 20 * i, 30 * i + 150, 20 * i + 99]}
                for i, label in enumerate(labels[:count])
            ],
        )
        for n, count in enumerate([3, 1, 6, 2, 5, 4, 3])
    ]
    one, three, seven = (model.caption(graphs, batch_size=size) for size in (1, 3, 7))
    assert len(one) == 7
    for other in (three, seven):
        assert [c.text for c in other] == [c.text for c in one]
        assert [c.confidence for c in other] == pytest.approx([c.confidence for c in one], abs=1e-4)


def test_a_seed_repeats_sampling(tiny_run):
    model, samples = zoo.load(tiny_run), [SCENE] * 8
    first, again, other = (
        [c.guess for c in model(samples, temperature=2, seed=s)] for s in (1, 1, 2)
    )
    assert first == again != other


def diverse_by_hand(table, sample, beams, penalty, length):
    sentences = [[] for _ in range(beams)]
    for position in range(length):
        taken = []
        for sentence in (s for s in sentences if END not in s):
            gains = {
                word: table.log_probability(sample, [*sentence, word]) - penalty * taken.count(word)
                for word in ([*WORDS, END] if position else WORDS)
            }
            taken.append(max(gains, key=gains.get))
            sentence.append(taken[-1])
    return set(map(tuple, sentences))


@given(seed=st.integers(0, 10_000), penalty=st.sampled_from([0.3, 2, 100]))
def test_diverse_beams_equal_the_paper_s_rule_and_report_true_scores(seed, penalty):
    table, options = random_table(seed), Search(diversity=penalty, max_length=4)
    found = search(table, *table.start(), options, count=4)
    for sample in range(2):
        wanted = diverse_by_hand(table, sample, 4, penalty, 4)
        scores = {sentence: table.log_probability(sample, sentence) for sentence in wanted}
        best_first = sorted(scores, key=scores.get, reverse=True)
        empty = 4 - len(wanted)
        assert [tuple(unpadded(row)) for row in found.tokens[sample]] == best_first + [()] * empty
        assert found.log_probability[sample].tolist() == pytest.approx(
            [*map(scores.get, best_first)] + [-math.inf] * empty, abs=1e-4
        )

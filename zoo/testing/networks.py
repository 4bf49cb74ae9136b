"""The checks of an encoder and a decoder."""

import copy
import warnings

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.errors import ZooWarning
from zoo.interfaces import Decoder, Encoder, Features, Tensors
from zoo.model.search import beam_search, for_sentences
from zoo.recipe import Component, Search
from zoo.testing import probes
from zoo.testing.outcome import CheckFailed, require, require_same, require_shape
from zoo.testing.probes import CHANNELS, SENTENCES, WORDS
from zoo.text import PAD, START, UNKNOWN

B, K, T = len(SENTENCES), 3, 6
STEPS = 300


class Pair(nn.Module):
    """An encoder and a decoder, with inputs. A probe stands in for the one that is None."""

    def __init__(
        self, encoder: Component | None, decoder: Component | None, *, prepare: bool = True
    ) -> None:
        super().__init__()
        self.parts = (encoder, decoder)
        self.encoder: Encoder = (
            encoder.create("encoder", CHANNELS) if encoder else probes.ProbeEncoder(CHANNELS)
        )
        require(isinstance(self.encoder, Encoder), "It must subclass zoo.interfaces.Encoder.")
        shape = self.encoder.shape
        self.decoder: Decoder = (
            decoder.create("decoder", WORDS, shape)
            if decoder
            else probes.ProbeDecoder(WORDS, shape)
        )
        require(isinstance(self.decoder, Decoder), "It must subclass zoo.interfaces.Decoder.")
        self.features = probes.graphs()
        self.tokens = F.pad(torch.randint(UNKNOWN, WORDS, (B, K, T - 1)), (1, 0), value=START)
        self.eval()
        if prepare:
            with warnings.catch_warnings(action="ignore", category=ZooWarning):  # Of few samples.
                self.encoder.prepare(iter([self.features]))
            self.encoder.start_epoch(0)

    def start(self, features: Features, sentences: int = K) -> tuple[Tensors, Tensors]:
        context, state = self.decoder.start(self.encoder(features))
        return context, for_sentences(state, sentences)

    def forward(self, features: Features, tokens: Tensor) -> Tensor:
        logits: Tensor = self.decoder(tokens, *self.start(features, tokens.shape[1]))[0]
        return logits

    def loss(self, features: Features) -> Tensor:
        logits = self(features, F.pad(SENTENCES[:, None, :-1], (1, 0), value=START))
        require(logits.isfinite().all(), f"Logits in {logits.dtype} are not finite.")
        return F.cross_entropy(logits[:, 0].float().mT, SENTENCES, ignore_index=PAD)


def shapes(pair: Pair) -> None:
    """See the shapes in zoo.interfaces: B is 4, K is 3, T is 6 and N is 5 here."""
    memory, shape = pair.encoder(pair.features), pair.encoder.shape
    regions = memory.mask.shape[-1]
    require_shape("memory.layers", memory.layers, B, shape.layers, regions, shape.width)
    require_shape("memory.pooled", memory.pooled, B, shape.width)
    require(memory.mask.dtype == torch.bool, "memory.mask must be boolean.")
    context, first = pair.decoder.start(memory)
    require(context or first, "start() returned neither a context nor a state.")
    state = for_sentences(_led_by("The first state", first, B, 1), K)
    logits, after = pair.decoder(pair.tokens, _led_by("The context", context, B), state)
    require_shape("The logits", logits, B, K, T, WORDS)
    require(logits.isfinite().all(), "The logits are not finite.")
    _led_by("The next state", after, B, K)
    if (attention := pair.decoder.attention(pair.tokens, context, state)) is not None:
        require_shape("The attention", attention, B, K, T, regions)
        require(not (attention * ~memory.mask[:, None, None]).any(), "It attends to padding.")


def _led_by(what: str, tensors: Tensors, *axes: int) -> Tensors:
    for name, value in tensors.items():
        require_shape(f"{what}'s {name!r}", value, *axes, *value.shape[len(axes) :])
    return tensors


def causality(pair: Pair) -> None:
    """The logits at a position may read only the tokens up to it. Mask or cut the later ones."""
    logits = pair(pair.features, pair.tokens)
    for cut in (1, 3, T - 1):
        later = (pair.tokens[..., cut:] - UNKNOWN + 1) % (WORDS - UNKNOWN) + UNKNOWN
        changed = pair(pair.features, torch.cat([pair.tokens[..., :cut], later], -1))
        problem = f"Changing the words from position {cut} changed earlier logits"
        require_same(logits[:, :, :cut], changed[:, :, :cut], problem, 1e-5)


def cached_steps(pair: Pair) -> None:
    """All that a step needs of earlier words must be in the state that `forward` returns: keep
    nothing on the module, and do not write into the state or the context that you were given."""
    whole, order = pair(pair.features, pair.tokens), torch.arange(K).roll(1)
    for size in (1, 4):
        context, state = pair.start(pair.features)
        tokens, expected = pair.tokens, whole
        for at in range(0, T, size):
            if at == size:  # Another caller comes between two steps.
                pair(probes.alone(pair.features, 1), pair.tokens[:1, :1, :1])
            given = [(value, value.clone()) for value in (*context.values(), *state.values())]
            logits, state = pair.decoder(tokens[..., at : at + size], context, state)
            require(all(torch.equal(*both) for both in given), "It changed its arguments.")
            problem = f"Reading {size} at a time differs from teacher forcing at position {at}"
            require_same(logits, expected[:, :, at : at + size], problem)
            # As a beam does.
            state = {name: value[:, order] for name, value in state.items()}
            tokens, expected = tokens[:, order], expected[:, order]


def padding_invariance(pair: Pair) -> None:
    """Padding can hold anything. Use the mask in every attention and every mean."""
    logits = pair(probes.padded(pair.features), pair.tokens)
    require_same(logits, pair(pair.features, pair.tokens), "More padding changed the logits")


def batch_invariance(pair: Pair) -> None:
    """In eval mode, samples and sentences must not see each other, and nothing may be random."""
    together = pair(pair.features, pair.tokens)
    for row in range(B):
        place = (slice(row, row + 1), slice(row % K, row % K + 1))
        logits = pair(probes.alone(pair.features, row), pair.tokens[place])
        require_same(logits, together[place], f"Sample {row} alone differs from it in a batch")


def save_and_load(pair: Pair) -> None:
    """Keep every tensor that is random, learned or set by `prepare` in a parameter or a buffer,
    and take only options that JSON can hold."""
    pair.encoder.start_epoch(5)
    encoder, decoder = pair.parts
    loaded = Pair(
        encoder and probes.stored(encoder, "encoder"),
        decoder and probes.stored(decoder, "decoder"),
        prepare=False,
    )
    probes.copy_weights(pair, loaded)
    logits = loaded(pair.features, pair.tokens)
    require_same(logits, pair(pair.features, pair.tokens), "The loaded copy differs", 1e-6)


def half_precision(pair: Pair) -> None:
    """Make new tensors with the input's dtype, as `x.new_zeros` does. Never divide by a degree or
    take a softmax over a row that can be empty, and do not use constants such as -1e9."""
    for dtype in (torch.bfloat16, torch.float16):
        half = copy.deepcopy(pair).to(dtype)
        loss = half.loss(pair.features.to(torch.device("cpu"), dtype))
        require(loss.isfinite(), f"The loss in {dtype} is not finite.")
    with torch.enable_grad():
        with torch.autocast("cpu", torch.bfloat16):
            loss = pair.train().loss(pair.features)
        loss.backward()
    for name, weight in pair.named_parameters():
        finite = weight.grad is None or weight.grad.isfinite().all()
        require(finite, f"In mixed precision the gradient of {name} is not finite.")


def overfitting(pair: Pair) -> None:
    """The sentences differ only by their inputs. See that the decoder reads the memory, and that
    no `detach` or `no_grad` cuts the gradient."""
    optimiser = torch.optim.Adam(pair.parameters(), lr=1e-2, fused=True)
    search = Search(beam=2, max_length=SENTENCES.shape[1])
    for _ in range(STEPS):
        with torch.enable_grad():
            loss = pair.loss(pair.features)
            optimiser.zero_grad()
            loss.backward()
        if loss < 0.2:
            found = beam_search(pair.decoder, *pair.start(pair.features, 1), search)
            if torch.equal(found.tokens[:, 0], SENTENCES):
                return
        nn.utils.clip_grad_norm_(pair.parameters(), 1.0)
        optimiser.step()
    raise CheckFailed(
        f"After {STEPS} steps on {B} samples the loss is {loss:.2g}, and the search does not give "
        "their sentences back."
    )


CHECKS = (
    shapes,
    causality,
    cached_steps,
    padding_invariance,
    batch_invariance,
    save_and_load,
    half_precision,
    overfitting,
)

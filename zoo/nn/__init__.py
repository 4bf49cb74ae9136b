"""Blocks that plugins share."""

from zoo.nn.attention import CausalSelfAttention, CrossAttention, SelfAttention
from zoo.nn.layers import Dropout, FeedForward, Projection, Residual, masked_mean
from zoo.nn.linear import Linear
from zoo.nn.recurrent import LSTMCell, RecurrentDecoder
from zoo.nn.transformer import DecoderLayer, EncoderLayer, StackedDecoder, StackedEncoder

__all__ = [
    "CausalSelfAttention",
    "CrossAttention",
    "DecoderLayer",
    "Dropout",
    "EncoderLayer",
    "FeedForward",
    "LSTMCell",
    "Linear",
    "Projection",
    "RecurrentDecoder",
    "Residual",
    "SelfAttention",
    "StackedDecoder",
    "StackedEncoder",
    "masked_mean",
]

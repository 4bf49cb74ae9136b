"""The Bi-RNN of Zhang et al. 2021, as we interpret it."""

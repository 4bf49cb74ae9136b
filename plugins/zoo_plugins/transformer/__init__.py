"""The Transformer of Zhang et al. 2021."""

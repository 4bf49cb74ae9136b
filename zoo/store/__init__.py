"""The model folder: reading it, writing it, and its card."""

"""Samples, and the files that they come from."""

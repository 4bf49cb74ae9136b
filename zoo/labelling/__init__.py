"""Proposing the frames that would teach a model most, on a page where a person labels them."""

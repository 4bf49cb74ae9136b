"""Scoring sentences against references."""

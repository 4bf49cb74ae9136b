"""Plumbing that knows nothing of captions."""

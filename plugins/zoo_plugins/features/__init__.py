"""Features: from samples to tokens."""

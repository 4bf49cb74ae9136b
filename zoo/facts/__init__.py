"""Facts: reading them from sentences, calibrating them, and putting them in words."""

"""Samples, and the files that they come from."""

import pi_heif  # type: ignore[import-untyped]

# Not in images.py, which exports run with Pillow alone.
pi_heif.register_heif_opener()

"""Stated limits on input. Each is well above real use, and checked before memory is taken."""

PIXELS = 100_000_000
OBJECTS = 256
RELATIONS = 2048
SENTENCE_WORDS = 512
BEAM = 256
TEXT_FILE_BYTES = 512 * 2**20
FRAME_INTERVAL = 0.001
"""The least time between frames taken from a video, in seconds."""

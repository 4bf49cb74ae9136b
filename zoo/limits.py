"""Stated limits on input. Each is well above real use, and checked before memory is taken."""

PIXELS = 100_000_000
OBJECTS = 256
RELATIONS = 2048
SENTENCE_WORDS = 512
SENTENCE_CHARACTERS = 10_000
BEAM = 256
MEMBERS = 64
"""In an ensemble."""
TEXT_FILE_BYTES = 512 * 2**20
"""A table, a manifest or a JSON file. A workbook counts as unpacked."""
SMALL_FILE_BYTES = 8 * 2**20
"""A file about one frame, video or model: a scene graph, boxes, subtitles, XML or TOML."""
EXPORT_XML_BYTES = 64 * 2**20
"""An XML file of boxes: CVAT writes one for all frames."""
LINE_CHARACTERS = 1_000_000
"""In a line of a CSV or TSV file."""
NESTING = 64
ROWS = 2_000_000
"""In a table, and in the manifest that an import makes."""
FRAME_INTERVAL = 0.001
"""The least time between frames taken from a video, in seconds."""

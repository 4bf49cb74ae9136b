"""A recording as timed frames."""

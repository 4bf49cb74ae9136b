"""From a recording to a timed report. `report.py` has the whole way, `formats.py` the outputs."""

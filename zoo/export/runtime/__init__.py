"""What `run.py` runs. Its files go whole into each export: see `zoo.export.bundle`."""

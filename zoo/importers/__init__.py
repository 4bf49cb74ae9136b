"""From videos or frames, and a sheet or subtitles, to a manifest."""

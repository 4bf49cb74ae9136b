"""From a video or a folder of frames to a timed report, and pictures of what a model looked at."""

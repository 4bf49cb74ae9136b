"""The local page: try models on a picture, a scene graph or a video."""

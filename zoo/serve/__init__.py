"""The local page: try models on a picture, a scene graph or a video.

`server` listens, `access` lets a request in, and `app` routes it. A dropped file becomes an
`uploads.Upload`, and a `jobs.Job` collects each model's `answers.Answer` to it.
"""

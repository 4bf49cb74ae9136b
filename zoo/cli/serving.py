"""`zoo serve`."""

import importlib.util
from typing import Annotated

import typer

from zoo.cli import shared
from zoo.errors import ZooError


def serve(
    models: Annotated[
        list[str] | None, typer.Argument(help="Names or folders. Default: all installed models.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Off loopback, the page needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 7860.")
    ] = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    min_precision: shared.MinPrecision = None,
) -> None:
    """Open a local page to drop an image, a scene graph or a video on, and compare models."""
    if not all(map(importlib.util.find_spec, ("starlette", "uvicorn", "python_multipart"))):
        raise ZooError(
            '`zoo serve` needs the `serve` extra. In the project\'s folder: pip install ".[serve]"'
        )
    from zoo.serve.answers import Models
    from zoo.serve.server import serve_until_stopped

    serve_until_stopped(Models(models or (), device, precision, min_precision), host, port)

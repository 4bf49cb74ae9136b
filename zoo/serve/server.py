"""`zoo serve`: a page that sends nothing to any other host, and keeps no upload."""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from zoo._util.progress import note
from zoo.errors import ZooError, warn
from zoo.serve.comparing import compare
from zoo.serve.routes import routes
from zoo.serve.shelf import Shelf
from zoo.serve.visits import KEPT_SECONDS, Visits

LOOPBACK = ("127.0.0.1", "localhost")
POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"
"""Has the browser refuse every other host."""


def _with_policy(app: ASGIApp) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Content-Security-Policy", POLICY)
            await send(message)

        await app(scope, receive, marked)

    return serve


def _api(shelf: Shelf) -> Any:
    """Programs call `/run` through gradio's routes. Its own page lies hidden under ours."""

    def run(uploads: list[str] | None, names: list[str]) -> Iterator[str]:
        yield from compare(shelf, [Path(upload) for upload in uploads or ()], names)

    cleaning = (KEPT_SECONDS // 12, KEPT_SECONDS)
    with gr.Blocks(title="surgical-zoo", analytics_enabled=False, delete_cache=cleaning) as api:
        inputs = [gr.File(file_count="multiple"), gr.CheckboxGroup(shelf.names, value=shelf.names)]
        gr.Button().click(run, inputs, gr.HTML())
    return api


@contextmanager
def _tidied(visits: Visits) -> Iterator[None]:
    stopped = threading.Event()

    def tidy() -> None:
        while not stopped.wait(KEPT_SECONDS // 12):
            visits.forget()

    threading.Thread(target=tidy, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
        visits.forget(0)


@contextmanager
def serving(shelf: Shelf, host: str = LOOPBACK[0], port: int | None = None) -> Iterator[str]:
    """Run the page and yield its address. Uploads lie in a private folder, removed at the end."""
    middleware = [Middleware(_with_policy)]
    if host in LOOPBACK:
        # Another site's page could otherwise reach this one under a name of its own.
        middleware.append(Middleware(TrustedHostMiddleware, allowed_hosts=LOOPBACK))
    else:
        warn(f"Whoever can reach {host} can use this page: it has no login and no encryption.")
    with (
        tempfile.TemporaryDirectory(prefix="zoo-serve-") as uploads,
        _tidied(visits := Visits(shelf, Path(uploads))),
    ):
        os.environ["GRADIO_TEMP_DIR"] = uploads
        api = _api(shelf)
        try:
            try:
                _, address, _ = api.launch(
                    server_name=host,
                    server_port=port,
                    theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
                    app_kwargs={"middleware": middleware, "routes": routes(visits)},
                    share=False,
                    ssr_mode=False,
                    mcp_server=False,
                    run_history=False,
                    enable_monitoring=False,
                    prevent_thread_lock=True,
                    quiet=True,
                )
            except OSError:
                raise ZooError(
                    f"Could not listen on {host}, port {port or 7860}. Choose another --port, "
                    "or a --host that is this machine's."
                ) from None
            yield address
        finally:
            api.close(verbose=False)
            del os.environ["GRADIO_TEMP_DIR"]


def serve_until_stopped(shelf: Shelf, host: str, port: int | None) -> None:
    # Being told to stop must remove the uploads too, as Ctrl+C does.
    for name in signal.Signals.__members__.keys() & {"SIGTERM", "SIGHUP"}:
        signal.signal(signal.Signals[name], signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(shelf, host, port) as address:
        print(address, flush=True)
        note("Open this address in a browser. Ctrl+C stops the page and removes the uploads.")
        while True:
            time.sleep(60)

"""`zoo serve`: listen, hold the uploads in a private folder, and leave nothing behind."""

import errno
import ipaddress
import secrets
import shutil
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from filelock import FileLock

from zoo._util.progress import note
from zoo.errors import ZooError
from zoo.serve.access import Guard
from zoo.serve.answers import Models
from zoo.serve.app import Page
from zoo.serve.jobs import Jobs

PORTS = range(7860, 7960)
SWEEP_SECONDS = 60
PREFIX = "zoo-serve-"


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for number in PORTS if port is None else [port]:
        try:
            return socket.create_server((host, number), family=family)
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                raise ZooError(
                    f"Could not listen on {host}. Give --host an address or a name of this "
                    "machine, or 0.0.0.0 for all of them."
                ) from None
    raise ZooError(f"Could not listen on port {number}: it is taken or reserved. Choose a --port.")


@contextmanager
def _upload_folder() -> Iterator[Path]:
    """Make a private folder, locked while in use, and remove those of pages that were killed."""
    for lock in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/lock"):
        # A folder that is in use gives a TimeoutError, and another user's a PermissionError.
        with suppress(OSError), FileLock(lock, blocking=False):
            shutil.rmtree(lock.parent)
    with tempfile.TemporaryDirectory(prefix=PREFIX) as folder, FileLock(Path(folder, "lock")):
        yield Path(folder)


@contextmanager
def _expiring(jobs: Jobs) -> Iterator[Jobs]:
    stopped = threading.Event()

    def sweep() -> None:
        while not stopped.wait(SWEEP_SECONDS):
            jobs.expire()

    threading.Thread(target=sweep, daemon=True).start()
    try:
        yield jobs
    finally:
        stopped.set()
        jobs.expire(0)


@contextmanager
def serving(models: Models, host: str = "127.0.0.1", port: int | None = None) -> Iterator[str]:
    """Run the page, and yield its address. Off loopback, that ends in the token."""
    with (
        _listen(host, port) as listener,
        _upload_folder() as folder,
        _expiring(Jobs(models, folder)) as jobs,
    ):
        number, port = listener.getsockname()[:2]
        bound, names, token = ipaddress.ip_address(number), {"localhost", host.lower()}, None
        if not bound.is_loopback:
            machine = socket.gethostname().lower()
            names, token = names | {machine, f"{machine}.local"}, secrets.token_urlsafe(32)
        if bound.is_unspecified:
            host = "127.0.0.1" if bound.version == 4 else "::1"
        config = uvicorn.Config(
            Guard(Page(jobs).app(), names, token),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        worker = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        worker.start()
        try:
            shown = f"[{host}]" if ":" in host else host
            yield f"http://{shown}:{port}/" + (f"?token={token}" if token else "")
        finally:
            server.should_exit = True
            worker.join()


def serve_until_stopped(models: Models, host: str, port: int | None) -> None:
    # Being told to stop must remove the uploads too, as Ctrl+C does.
    for name in signal.Signals.__members__.keys() & {"SIGTERM", "SIGHUP"}:
        signal.signal(signal.Signals[name], signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(models, host, port) as address:
        print(address, flush=True)
        note("Open this address in a browser. Ctrl+C stops the page and removes the uploads.")
        if "?token=" in address:
            note(
                "Whoever has the whole address can use the page. From another computer, write this "
                f"one's IP address or {socket.gethostname()} in it. The connection is plain HTTP."
            )
        while True:
            time.sleep(60)

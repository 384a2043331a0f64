"""Starting a server, waiting until it answers, and stopping it."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import requests

LOOPBACK = "127.0.0.1"
_START_SECONDS = 180
_STOP_SECONDS = 10


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port: int = probe.getsockname()[1]
        return port


def unwind_on_terminate() -> None:
    """Treat SIGTERM as Ctrl-C, so that a `kill` of this process stops its servers too."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextmanager
def server(
    command: Sequence[str | Path], *, folder: Path, ready_url: str, env: Mapping[str, str]
) -> Iterator[None]:
    """Run `command` in `folder` for the length of the block, which starts once it answers."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        if not _comes_up(process, ready_url):
            raise RuntimeError(f"{folder.name} did not start:\n{log.read_text()[-4000:]}")
        yield
    finally:
        _stop(process)


def _comes_up(process: subprocess.Popen[bytes], url: str) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if _answers(url):
            return True
        time.sleep(0.1)
    return False


def _answers(url: str) -> bool:
    """A refusal counts: it takes a running server to say that credentials are missing."""
    try:
        return requests.get(url, timeout=5).status_code < 500
    except requests.RequestException:
        return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()

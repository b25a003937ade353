"""Runs the service under Uvicorn."""

import gc
import json
import logging
import signal
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI

from satwarden.connectors.hosts import is_loopback
from satwarden.errors import InputError

LOOPBACK = "127.0.0.1"
_USUAL_FIELDS = {*vars(logging.makeLogRecord({})), "color_message", "message"}


def listen(port: int = 0, host: str = LOOPBACK) -> socket.socket:
    """Port 0 is any free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another.") from error


def address(listener: socket.socket, secure: bool = False) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'https' if secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def require_loopback(host: str) -> None:
    if not is_loopback(host):
        raise InputError(
            f"On {host!r}, tokens and passwords would cross the network unencrypted. "
            "Give --certificate, or --unencrypted if a proxy does the encrypting."
        )


def require_certificate(path: Path) -> None:
    try:
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(path, password=b"")
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. Give a PEM file with the chain and its unencrypted key."
        ) from error


def serve(app: FastAPI, listener: socket.socket, certificate: Path | None = None) -> None:
    """Until SIGINT or SIGTERM."""
    collect_seldom()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # Uvicorn raises it again once it has stopped, and there is more to do
    _server(app, ssl_certfile=certificate).run([listener])


@contextmanager
def running(app: FastAPI, port: int = 0) -> Iterator[str]:
    """Serves on loopback from a thread, and gives the address."""
    server = _server(app)
    with listen(port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
        url = address(listener)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def collect_seldom() -> None:
    """A collection of garbage holds up every thread, and reading one long log would set off several full ones."""
    gc.freeze()
    gc.set_threshold(20_000)


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("satwarden").setLevel(level.upper())
    logging.captureWarnings(True)


def _server(app: FastAPI, **settings: Any) -> uvicorn.Server:
    quiet: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False}
    config = uvicorn.Config(app, ws="none", timeout_keep_alive=75, timeout_graceful_shutdown=30, **quiet, **settings)
    server = uvicorn.Server(config)
    app.state.is_stopping = lambda: server.should_exit
    return server


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        line |= {name: value for name, value in vars(record).items() if name not in _USUAL_FIELDS}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)

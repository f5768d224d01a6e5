"""Listening on a port, with one worker or several."""

import gc
import logging
import os
import socket
import sys
from collections.abc import Callable
from functools import partial

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from fieldmark.encoders.network import default_threads
from fieldmark.io.errors import InputError
from fieldmark.serve.app import create_app
from fieldmark.serve.settings import Settings

TURN = 0.0005  # seconds for which a thread keeps the interpreter. With Python's 0.005, a lesson would stall answers


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise InputError(f"Cannot listen on {host}, port {port}: {reason}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body would wait 40 ms
    return listener


def run(
    settings: Settings, listener: socket.socket, workers: int, set_up: Callable[[], None], ready: Callable[[], None]
) -> None:
    """Serve until interrupted. Each further process calls `set_up` first."""
    # There is no access log, since a search's words would be in it.
    config = partial(uvicorn.Config, log_level="warning", access_log=False, timeout_graceful_shutdown=10, ws="none")
    if workers == 1:
        server = uvicorn.Server(config(_tuned_app(settings)))
        ready()
        return server.run([listener])
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, default_threads() // workers)))
    app = partial(_worker_app, settings, set_up)
    supervisor = Multiprocess(config(app, factory=True, workers=workers, timeout_worker_healthcheck=60), [listener])
    ready()
    supervisor.run()
    if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
        raise InputError("A worker could not start.")


def _worker_app(settings: Settings, set_up: Callable[[], None]) -> FastAPI:
    set_up()
    try:
        return _tuned_app(settings)
    except (InputError, OSError) as error:
        logging.getLogger(__name__).warning(error)
        sys.exit(STARTUP_FAILURE)


def _tuned_app(settings: Settings) -> FastAPI:
    threadpool_limits(1, "blas")  # its idle threads spin, on the cores that the encoder needs
    app = create_app(settings)
    logging.getLogger("fieldmark.encoders").setLevel(logging.ERROR)  # its warnings are about callers' texts
    sys.setswitchinterval(TURN)
    gc.collect()
    gc.freeze()  # so that no collection walks the libraries' objects while a request waits
    return app

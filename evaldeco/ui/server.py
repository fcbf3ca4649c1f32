"""Serve the UI until interrupted."""

import errno
import logging
import secrets
import signal
import socket
import sys
from contextlib import nullcontext, suppress
from ipaddress import ip_address

from waitress.server import create_server

from evaldeco.errors import EvaldecoError
from evaldeco.store.history import open_history
from evaldeco.ui.app import MAX_REQUEST_BYTES, create_app
from evaldeco.ui.settings import Settings


def serve(settings: Settings, host: str, port: int) -> None:
    """Serve until interrupted. A watcher's first run costs money, so it waits for the port."""
    with open_history(settings.current().database):
        pass  # A database that cannot be used is one message here, and not one on every page.
    with _listening(host, port) as listener:
        bound, port = listener.getsockname()[:2]
        address = ip_address(bound)
        token = None if address.is_loopback else secrets.token_urlsafe(24)
        name = f"[{bound}]" if address.version == 6 else bound
        app = create_app(settings, name, token)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(
            app, sockets=[listener], threads=8, max_request_body_size=MAX_REQUEST_BYTES
        )
        name = socket.gethostname() if address.is_unspecified else name
        url = f"http://{name}:{port}/" + (f"?token={token}" if token else "")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            print(f"evaldeco is at {url} (Ctrl-C stops it)", file=sys.stderr, flush=True)
            with settings.watcher or nullcontext():
                server.run()


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise EvaldecoError(
                f"Port {port} is in use, perhaps by another `evaldeco ui` or `evaldeco dev`. "
                "Stop that, or choose another with --port (0 takes any that is free)."
            ) from error
        raise EvaldecoError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port."
        ) from error

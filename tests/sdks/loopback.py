"""Importing this refuses every connection but to loopback, and lists those that were tried."""

import sys

refused = []


def refuse_all_but_loopback(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto"):
        host = args[1][0] if isinstance(args[1], tuple) else args[1]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        refused.append(host)
        raise ConnectionRefusedError(f"these tests connect to loopback only, not to {host}")


sys.addaudithook(refuse_all_but_loopback)

"""Make every address but the stand-in's fail. A child process loads this file as its `sitecustomize`."""

import os
import socket
from urllib.parse import urlsplit


def guard(replace):
    """`replace` is `setattr`, or a monkeypatch's. The one address allowed is that of HF_ENDPOINT."""
    endpoint = urlsplit(os.environ["HF_ENDPOINT"])
    assert endpoint.hostname == "127.0.0.1"

    def guarded(owner, name, address_of):
        original = getattr(owner, name)

        def checked(*args, **kwargs):
            if tuple(address_of(args)[:2]) != (endpoint.hostname, endpoint.port):
                raise AssertionError(f"{address_of(args)!r} is not the stand-in")
            return original(*args, **kwargs)

        replace(owner, name, checked)

    guarded(socket, "getaddrinfo", lambda args: args[:2])
    guarded(socket.socket, "connect", lambda args: args[1])
    guarded(socket.socket, "connect_ex", lambda args: args[1])


if __name__ == "sitecustomize":
    guard(setattr)

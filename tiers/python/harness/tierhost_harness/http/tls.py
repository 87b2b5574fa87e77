"""Leaves TLS to the host. What a client writes to a wrapped socket goes to peer.py as it is."""

from __future__ import annotations

import functools
import os
import ssl
from typing import Any

from .. import http
from .sockets import HostSocket, origins

_OWN = {
    name: getattr(ssl.SSLContext, name)
    for name in (
        "wrap_socket",
        "wrap_bio",
        "load_verify_locations",
        "set_default_verify_paths",
        "cert_store_stats",
        "get_ca_certs",
    )
}


class _PlainObject(ssl.SSLObject):
    """What asyncio and anyio get in place of a TLS session."""

    context: Any = None
    server_side = False
    server_hostname: Any = None

    def __init__(self, context: ssl.SSLContext, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO, hostname: str) -> None:
        self.context, self.server_hostname, self._incoming, self._outgoing = context, hostname, incoming, outgoing

    def read(self, size: int = 1024, buffer: Any = None, /) -> Any:
        data = self._incoming.read(size)
        if not data and not self._incoming.eof:
            raise ssl.SSLWantReadError(ssl.SSL_ERROR_WANT_READ, "no data has come yet")
        if buffer is None:
            return data
        buffer[: len(data)] = data
        return len(data)

    def write(self, data: Any) -> int:
        return self._outgoing.write(data)

    def pending(self) -> int:
        return self._incoming.pending

    def _nothing(self, *_: object, **__: object) -> Any:
        return None

    do_handshake = unwrap = getpeercert = cipher = compression = version = selected_alpn_protocol = _nothing


def _wrap_socket(context: ssl.SSLContext, sock: Any, *args: Any, **options: Any) -> Any:
    return sock if isinstance(sock, HostSocket) else _with_certificates("wrap_socket", context, sock, *args, **options)


def _wrap_bio(
    context: ssl.SSLContext,
    incoming: Any,
    outgoing: Any,
    server_side: bool = False,
    server_hostname: Any = None,
    session: Any = None,
) -> Any:
    if origins and not server_side:
        return _PlainObject(context, incoming, outgoing, server_hostname)
    return _with_certificates("wrap_bio", context, incoming, outgoing, server_side, server_hostname, session)


def _load_later(name: str, context: ssl.SSLContext, /, *args: Any, **options: Any) -> None:
    """Loading a bundle of certificates takes tens of ms, and clients do it for each connection. Only the host needs them."""
    load, file = functools.partial(_OWN[name], context, *args, **options), args[0] if args else options.get("cafile")
    if http.ctx and (file is None or os.path.isfile(file)):
        vars(context).setdefault("_loads", []).append(load)
    else:
        load()


def _with_certificates(name: str, context: ssl.SSLContext, /, *args: Any, **options: Any) -> Any:
    for load in vars(context).pop("_loads", ()):
        load()
    return _OWN[name](context, *args, **options)


for _name, _method in {
    "wrap_socket": _wrap_socket,
    "wrap_bio": _wrap_bio,
    "load_verify_locations": lambda *args, **options: _load_later("load_verify_locations", *args, **options),
    "set_default_verify_paths": lambda context: _load_later("set_default_verify_paths", context),
    "cert_store_stats": lambda context: _with_certificates("cert_store_stats", context),
    "get_ca_certs": lambda *args, **options: _with_certificates("get_ca_certs", *args, **options),
}.items():
    setattr(ssl.SSLContext, _name, _method)

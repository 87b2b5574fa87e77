"""Makes each TCP socket of an op one end of a pair. The other end is in peer.py."""

from __future__ import annotations

import _socket
import errno
import socket
from typing import TYPE_CHECKING, Any

from .. import http
from ..errors import HostError

if TYPE_CHECKING:
    from .peer import Peer

_look_up = socket.getaddrinfo
names: dict[str, str] = {}  # By the address that was made up for each.
origins: dict[tuple[str, int], str] = {}  # By host and port.


def network_error(kind: type[OSError], refusal: HostError) -> OSError:
    """Clients handle an OSError, and most put its text into their own error."""
    error = kind(socket.EAI_FAIL if kind is socket.gaierror else 0, str(refusal))
    vars(error).update(code=refusal.code, status=refusal.status)
    return error


def _origin(host: str, port: int, kind: type[OSError]) -> str:
    assert http.ctx
    if (host, port) not in origins:
        try:
            origins[host, port] = http.ctx._call("http_origin", host=host, port=port)
        except HostError as refusal:
            raise network_error(kind, refusal) from None
    return origins[host, port]


def _getaddrinfo(host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> Any:
    if not (http.ctx and host and port) or flags & (socket.AI_NUMERICHOST | socket.AI_PASSIVE) or host in names:
        return _look_up(host, port, family, type, proto, flags)
    name, port = host.decode() if isinstance(host, bytes) else host, int({"http": 80, "https": 443}.get(port, port))
    _origin(name, port, socket.gaierror)
    number = list(dict.fromkeys(known for known, _ in origins.copy())).index(name) + 1
    address = f"198.18.{number // 256}.{number % 256}"  # No real host has one in this range.
    names[address] = name
    return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, port))]


class HostSocket(socket.socket):
    def __init__(self, family: int = -1, type: int = -1, proto: int = -1, fileno: int | None = None) -> None:
        ours, self._theirs = _socket.socketpair()
        super().__init__(socket.AF_INET if family == -1 else family, socket.SOCK_STREAM, 0, ours.detach())
        self._peer: Peer | None = None
        self._address = ("0.0.0.0", 0)

    def connect(self, address: Any) -> None:
        from .peer import Peer

        origin = _origin(names.get(address[0], address[0]), address[1], ConnectionRefusedError)
        self._address, self._peer = address, Peer(self._theirs, origin)

    def connect_ex(self, address: Any) -> int:
        self.connect(address)
        return 0

    def send(self, data: Any, flags: int = 0) -> int:
        if not self._peer:
            raise OSError(errno.ENOTCONN, "the socket is not connected")
        self._peer.receive(data)
        return memoryview(data).nbytes

    def sendall(self, data: Any, flags: int = 0) -> None:
        self.send(data)

    def sendmsg(self, buffers: Any, *_: Any) -> int:
        return self.send(b"".join(buffers))

    def _after_reading(self, received: object) -> None:
        """Raises the reason, if the peer has hung up because the request failed."""
        if self._peer and received:
            self._peer.write_answer()
        elif self._peer and self._peer.failure:
            raise network_error(ConnectionAbortedError, self._peer.failure)

    def recv(self, *args: Any) -> bytes:
        data = super().recv(*args)
        self._after_reading(data)
        return data

    def recv_into(self, *args: Any, **options: Any) -> int:
        size = super().recv_into(*args, **options)
        self._after_reading(size)
        return size

    def _real_close(self) -> None:
        (self._peer or self._theirs).close()
        _socket.socket.close(self)

    def setsockopt(self, level: int, *args: Any) -> None:
        if level == socket.SOL_SOCKET:
            super().setsockopt(level, *args)

    def getpeername(self) -> Any:
        return self._address

    def getsockname(self) -> Any:
        return "127.0.0.1", 0

    def dup(self) -> Any:
        return socket.socket(self.family, self.type, self.proto, socket.dup(self.fileno()))

    def selected_alpn_protocol(self) -> None:
        """Clients ask this of a socket that they have wrapped in TLS."""


def _new(kind: type, family: int = -1, type: int = -1, proto: int = -1, fileno: Any = None, *_: object, **__: object) -> object:
    is_tcp = family in (-1, socket.AF_INET, socket.AF_INET6) and type in (-1, socket.SOCK_STREAM) and fileno is None
    return _socket.socket.__new__(HostSocket if http.ctx and kind is socket.socket and is_tcp else kind)


vars(socket).update(getaddrinfo=_getaddrinfo)
socket.socket.__new__ = staticmethod(_new)  # type: ignore[assignment, method-assign]

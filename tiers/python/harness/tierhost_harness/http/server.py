"""Reads the requests that a client writes to its socket, passes each to the host, and writes the answer back."""

from __future__ import annotations

import _thread
import contextlib
import socket
from binascii import b2a_base64
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, BinaryIO

from .. import http, multiplexer  # noqa: F401 - A fork server loads the multiplexer ahead with this.
from ..answers import bytes_of
from ..call import Call
from ..errors import HostError

# A thread's whole stack counts towards memory_mb, and there is one thread for each connection.
STACK_BYTES = 256 * 1024
PHRASES = {status.value: status.phrase for status in HTTPStatus}

_starting = _thread.allocate_lock()


def _read_headers(reader: BinaryIO) -> list[tuple[str, str]]:
    lines = iter(lambda: reader.readline().strip().decode("latin-1"), "")
    return [(name.lower(), value.strip()) for name, _, value in (line.partition(":") for line in lines)]


def _read_exactly(reader: BinaryIO, size: int) -> bytes:
    data = reader.read(size)
    if len(data) < size:
        raise ConnectionError("the client hung up before the end of its request")
    return data


def _read_chunks(reader: BinaryIO) -> Iterator[bytes]:
    while size := int(reader.readline().partition(b";")[0], 16):
        yield _read_exactly(reader, size)
        reader.readline()
    _read_headers(reader)


def _head(part: dict[str, Any], framing: str) -> bytes:
    headers = "".join(f"{name}: {value}\r\n" for name, values in part.get("headers", {}).items() for value in values.split("\n"))
    return f"HTTP/1.1 {part['status']} {PHRASES.get(part['status'], '')}\r\n{headers}{framing}\r\n".encode()


class Server:
    """Serves one connection, in a thread of its own."""

    def __init__(self, fd: int, origin: str) -> None:
        self.failure: HostError | None = None
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, fd)
        self._socket.settimeout(None)
        self._origin = origin
        self._call: Call | None = None
        with _starting:
            before = _thread.stack_size(STACK_BYTES)
            try:
                _thread.start_new_thread(self._serve, ())
            finally:
                _thread.stack_size(before)

    def cancel(self) -> None:
        """Tells the host that the client has hung up."""
        if self._call:
            self._call.cancel()

    def _serve(self) -> None:
        # A client that hangs up, or does not speak HTTP, sees the connection close.
        with self._socket, self._socket.makefile("rb") as reader, contextlib.suppress(OSError, ValueError, RuntimeError):
            try:
                while self._relay(reader):
                    pass
            except HostError as failure:
                self.failure = failure
            finally:
                self.cancel()

    def _relay(self, reader: BinaryIO) -> bool:
        """Returns whether the connection stays open."""
        method, target, _ = reader.readline().decode().split(" ")
        headers = _read_headers(reader)
        named = {name: value.lower() for name, value in headers}
        if named.get("expect") == "100-continue":
            self._socket.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        is_chunked = "chunked" in named.get("transfer-encoding", "")
        body = b"".join(_read_chunks(reader)) if is_chunked else _read_exactly(reader, int(named.get("content-length", 0)))
        assert http.ctx
        encoded = b2a_base64(body, newline=False).decode()
        self._call = http.ctx._start("http_request", body_b64=encoded, headers=headers, method=method, url=self._origin + target)
        self._write_answer(self._call, has_body=method != "HEAD")
        return named.get("connection") != "close"

    def _write_answer(self, call: Call, has_body: bool) -> None:
        for part in call:
            if "status" in part:
                has_body = has_body and part["status"] not in (204, 304)
                self._socket.sendall(_head(part, "transfer-encoding: chunked\r\n" * has_body))
            elif has_body and (data := bytes_of(part)):
                self._socket.sendall(b"%x\r\n%s\r\n" % (len(data), data))
        last = call.result()
        if "status" in last:
            has_body = has_body and last["status"] not in (204, 304)
            data = bytes_of(last) * has_body
            self._socket.sendall(_head(last, f"content-length: {len(data)}\r\n" * has_body) + data)
        elif has_body:
            self._socket.sendall(b"0\r\n\r\n")

"""The other end of a client's socket. It passes each request to the host, and writes the answer back.

It has no thread. The client's own thread parses the request as it sends it. The answer is written as far as it fits,
whenever a part of it arrives and whenever the client has read some.
"""

from __future__ import annotations

import _socket
import _thread
from binascii import b2a_base64
from collections.abc import Generator
from http import HTTPStatus
from typing import Any

from .. import http, multiplexer  # noqa: F401 - A fork server loads the multiplexer ahead with this.
from ..answers import bytes_of
from ..call import Call
from ..errors import HostError

PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Peer:
    def __init__(self, end: _socket.socket, origin: str) -> None:
        self.failure: HostError | None = None
        self._end, self._origin = end, origin
        end.setblocking(False)
        self._received = bytearray()
        self._parser = self._read_requests()
        self._lock = _thread.RLock()  # Guards the rest. A collection of garbage may close a socket at any time.
        self._call: Call | None = None
        self._unsent = memoryview(b"")
        self._has_body = self._closes = False

    def receive(self, data: Any) -> None:
        """Takes what the client sends."""
        self._received += data
        try:
            next(self._parser)
        except (ValueError, StopIteration):
            raise ConnectionAbortedError(f"an op can send only HTTP requests to {self._origin}") from None

    def close(self) -> None:
        """Hangs up, and cancels a request that is under way."""
        with self._lock:
            call, self._call, self._unsent = self._call, None, memoryview(b"")
            self._end.close()
        if call:
            call.cancel()

    def _read(self, size: int) -> Generator[None, None, bytearray]:
        while len(self._received) < size:
            yield
        data = self._received[:size]
        del self._received[:size]
        return data

    def _read_line(self) -> Generator[None, None, str]:
        while (end := self._received.find(b"\n")) < 0:
            yield
        return (yield from self._read(end + 1)).strip().decode("latin-1")

    def _read_headers(self) -> Generator[None, None, list[tuple[str, str]]]:
        headers = []
        while line := (yield from self._read_line()):
            name, _, value = line.partition(":")
            headers.append((name.lower(), value.strip(" \t")))
        return headers

    def _read_chunks(self) -> Generator[None, None, bytearray]:
        body = bytearray()
        while size := int((yield from self._read_line()).partition(";")[0], 16):
            body += yield from self._read(size)
            yield from self._read_line()
        yield from self._read_headers()
        return body

    def _read_requests(self) -> Generator[None, None, None]:
        """Yields whenever it needs more bytes."""
        assert http.ctx
        while True:
            method, target, _ = (yield from self._read_line()).split(" ")
            headers = yield from self._read_headers()
            named = {name: value.lower() for name, value in headers}
            if named.get("expect") == "100-continue":
                self._end.send(b"HTTP/1.1 100 Continue\r\n\r\n")
            is_chunked = "chunked" in named.get("transfer-encoding", "")
            body = yield from (self._read_chunks() if is_chunked else self._read(int(named.get("content-length", 0))))
            encoded, url = b2a_base64(body, newline=False).decode(), self._origin + target
            with self._lock:
                self._has_body, self._closes = method != "HEAD", named.get("connection") == "close"
                self._call = http.ctx._start("http_request", body_b64=encoded, headers=headers, method=method, url=url)
            self.write_answer()

    def write_answer(self) -> None:
        with self._lock:
            try:
                while self._unsent or self._take_part():
                    self._unsent = self._unsent[self._end.send(self._unsent) :]
                if self._closes and not self._call:
                    self.close()
            except BlockingIOError:
                pass  # The client must read first.
            except (HostError, OSError) as error:
                self.failure = error if isinstance(error, HostError) else None
                self.close()

    def _take_part(self) -> bool:
        while self._call and not self._unsent:
            part, is_last = self._call._poll(self.write_answer)
            if part is None:
                break
            self._unsent = memoryview(self._frame(part, is_last))
            self._call = None if is_last else self._call
        return bool(self._unsent)

    def _frame(self, part: dict[str, Any], is_last: bool) -> bytes:
        """The last part of a streamed answer is empty, which ends the chunks."""
        status, body = part.get("status"), bytes_of(part)
        self._has_body = self._has_body and status not in (204, 304)
        if not status:
            return b"%x\r\n%s\r\n" % (len(body), body) if self._has_body else b""
        lines = [f"HTTP/1.1 {status} {PHRASES.get(status, '')}"]
        lines += (f"{name}: {value}" for name, values in part.get("headers", {}).items() for value in values.split("\n"))
        if self._has_body:
            lines.append(f"content-length: {len(body)}" if is_last else "transfer-encoding: chunked")
        return "\r\n".join([*lines, "\r\n"]).encode() + (body if self._has_body else b"")

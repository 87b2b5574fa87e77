"""Frames to and from the tier. Reads block, which is what makes host calls synchronous."""

from __future__ import annotations

import _thread
import json
import os
from os import read, write
from typing import Any, NoReturn

FD = 3
CHUNK_BYTES = 64 * 1024

# Held for a whole exchange, since an op's threads share the channel.
turn = _thread.allocate_lock()
_sending = _thread.allocate_lock()
_decode = json.JSONDecoder().decode


def send(verb: bytes, payload: bytes, fd: int = FD) -> None:
    frame = memoryview(b"%s %s\n" % (verb, payload))
    with _sending:
        while frame:
            frame = frame[write(fd, frame) :]


def decode(line: bytes) -> tuple[bytes, Any]:
    verb, _, payload = line.partition(b" ")
    return verb, _decode(payload.decode())


def receive(start: bytes = b"", fd: int = FD) -> tuple[bytes, Any]:
    """Waits for the next frame. The two sides take turns, so none follows it."""
    parts = [start]
    while not parts[-1].endswith(b"\n"):
        parts.append(read(fd, CHUNK_BYTES))
        if not parts[-1]:
            os._exit(1)
    return decode(b"".join(parts))


def finish(verb: bytes, payload: bytes) -> NoReturn:
    """Sends the last frame, without waiting for the host call of a thread that the op left behind."""
    send(verb, payload)
    turn.acquire()
    receive()
    os._exit(1)


def ask_host(name: str, args: bytes) -> tuple[bytes, Any]:
    with turn:
        send(b"call", b"%s %s" % (name.encode(), args))
        return receive()

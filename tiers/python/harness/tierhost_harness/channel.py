"""Frames to and from the tier. Reads block, which is what makes host calls synchronous."""

from __future__ import annotations

import _thread
import json
import os
from collections.abc import Callable
from os import read, write
from typing import Any, NoReturn

from .output import flush_output, has_output_to_flush

FD = 3
CHUNK_BYTES = 64 * 1024
# The verbs that answer a synchronous call.
ANSWERS = (b"result", b"error")
# An error frame's payload, made ahead because there may be no memory left to make it with.
OUT_OF_MEMORY = b'{"message":"MemoryError","out_of_memory":true}'

# Held by the one thread that may read the channel.
turn = _thread.allocate_lock()
_sending = _thread.RLock()  # A collection of garbage may close a socket, which cancels its request.
_decode = json.JSONDecoder().decode
_unread = b""  # What the last read brought beyond the end of its frame.
_is_closed = False
# A fork server sets these. They run before each wait for the answer to a host call, and after the op's own call.
expect_answer: Callable[[], object] = tuple
rewind: Callable[[], object] = tuple


def check_open() -> None:
    if _is_closed:
        raise RuntimeError("the op has returned, so it can make no more host calls")


def send(verb: bytes, payload: bytes, fd: int = FD) -> None:
    frame = memoryview(b"%s %s\n" % (verb, payload))
    with _sending:
        while frame:
            frame = frame[write(fd, frame) :]


def parse(payload: bytes) -> Any:
    return _decode(payload.decode())


def read_frame(fd: int = FD) -> tuple[bytes, bytes]:
    """Waits for the next frame. Returns its verb and its raw payload."""
    global _unread
    parts, chunk = [], _unread
    while True:
        part, newline, _unread = chunk.partition(b"\n")
        parts.append(part)
        if newline:
            verb, _, payload = b"".join(parts).partition(b" ")
            return verb, payload
        chunk = read(fd, CHUNK_BYTES)
        if not chunk:
            os._exit(1)


def receive(fd: int = FD) -> tuple[bytes, Any]:
    verb, payload = read_frame(fd)
    return verb, _decode(payload.decode())


def finish(verb: bytes, payload: bytes) -> NoReturn:
    """Sends the outcome and waits to be killed or rewound. It does not wait for the host calls that are still in flight."""
    global _is_closed
    if payload is not OUT_OF_MEMORY and has_output_to_flush():
        _is_closed = True
        send(b"flushing", b"{}\n%s %s" % (verb, payload))
        flush_output()
        send(b"flushed", b"{}")
    else:
        send(verb, payload)
    if payload is not OUT_OF_MEMORY:
        rewind()
    turn.acquire()
    while True:
        read_frame()


def ask_host(name: str, args: bytes) -> tuple[bytes, Any]:
    """Makes a host call and waits for its answer. Calls from several threads run side by side."""
    check_open()
    while not turn.acquire(False):
        from . import multiplexer

        if multiplexer.ensure_reader():
            return multiplexer.ask_host(name, args)
        # There is no memory for the reader thread, so calls take turns. Another thread may yet manage to start it.
        if turn.acquire(timeout=0.1):
            break
    try:
        send(b"call", b"%s %s" % (name.encode(), args))
        expect_answer()
        verb, payload = read_frame()
        while verb not in ANSWERS:
            from . import multiplexer

            multiplexer.route(verb, payload)
            verb, payload = read_frame()
        return verb, _decode(payload.decode())
    finally:
        turn.release()

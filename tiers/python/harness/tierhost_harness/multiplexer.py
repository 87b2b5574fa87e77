"""Shares the channel among host calls that are in flight together. It is imported when an op first needs that.

A reader thread takes channel.turn, keeps it, and passes each frame to its call. Until it gets the turn, the thread
whose synchronous call holds the turn passes the frames on.
"""

from __future__ import annotations

import _thread
import contextlib
from typing import Any

from . import channel
from .call import Call

# The key of the synchronous call, whose frames have no id.
SYNCHRONOUS = 0

_calls: dict[int, Call] = {}
_lock = _thread.allocate_lock()  # Guards the next two.
_last_id = 0
_has_reader = False
# Held during a synchronous call. The reader thread makes it available once it has the turn.
_synchronous = _thread.allocate_lock()
_synchronous.acquire()


def ensure_reader() -> bool:
    """Starts the reader thread unless it is running. Returns False if there is no memory for it."""
    global _has_reader
    with _lock, contextlib.suppress(RuntimeError):
        if not _has_reader:
            _thread.start_new_thread(_read_frames, ())
            _has_reader = True
    return _has_reader


def start(name: str, args: bytes, *, streamed: bool) -> Call:
    """Starts a host call and returns at once. streamed says whether the answer may come in pieces."""
    global _last_id
    channel.check_open()
    if not ensure_reader():
        raise MemoryError
    with _lock:
        id = _last_id = _last_id + 1
    call = _calls[id] = Call(id)
    channel.send(b"stream" if streamed else b"start", b"%d %s %s" % (id, name.encode(), args))
    return call


def ask_host(name: str, args: bytes) -> tuple[bytes, Any]:
    """Makes a blocking host call while another thread reads the channel."""
    verb, payload = start(name, args, streamed=False)._outcome()
    if verb != b"error" or not payload.get("busy"):
        return verb, payload
    # The tier has too many calls in flight. It never refuses a synchronous call for that, so queue up to make one.
    with _synchronous:
        call = _calls[SYNCHRONOUS] = Call(SYNCHRONOUS)
        channel.send(b"call", b"%s %s" % (name.encode(), args))
        return call._outcome()


def route(verb: bytes, payload: bytes) -> None:
    """Passes a frame to the call that it belongs to."""
    if verb in channel.ANSWERS:
        _calls.pop(SYNCHRONOUS)._end(verb, payload)
        return
    id, _, value = payload.partition(b" ")
    if verb == b"piece":
        _calls[int(id)]._add_piece(value)
    else:
        _calls.pop(int(id))._end(b"result" if verb == b"done" else b"error", value)


def _read_frames() -> None:
    channel.turn.acquire()
    _synchronous.release()
    try:
        while True:
            route(*channel.read_frame())
    except MemoryError:
        channel.finish(b"error", channel.OUT_OF_MEMORY)

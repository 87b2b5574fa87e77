"""A host call in flight, as the op sees it: its pieces, its result and a way to cancel it."""

from __future__ import annotations

import _thread
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from typing import Any

from . import channel
from .answers import unwrap


class Call:
    """Any thread or asyncio task may use it. Awaiting it gives the result without blocking the event loop.

    The multiplexer feeds it through _add_piece and _end, which are private only to hide them from the op.

    It needs no lock: each change is one atomic operation followed by _wake, and a waiter subscribes before it looks.
    """

    def __init__(self, id: int) -> None:
        self._id = b"%d" % id
        self._pieces: deque[bytes] = deque()  # Those that the op has not taken. The tier's flow control bounds them.
        self._last_frame: tuple[bytes, bytes] | None = None
        self._cancelled = False
        self._wakers: set[Callable[[], object]] = set()  # Each is called once, at the next change.
        self._readers: list[tuple[int, object]] = []  # The thread and the task (or None) of each open iteration.

    def __iter__(self) -> Iterator[Any]:
        with self._reading(None):
            while not self._is_exhausted():
                self._wait(self._is_readable)
                if piece := self._take():
                    yield channel.parse(piece)

    async def __aiter__(self) -> AsyncIterator[Any]:
        import asyncio

        with self._reading(asyncio.current_task()):
            while not self._is_exhausted():
                await self._wait_async(self._is_readable)
                if piece := self._take():
                    yield channel.parse(piece)

    def __await__(self) -> Generator[Any, None, Any]:
        return self._result_async().__await__()

    def result(self) -> Any:
        """Waits for the final answer. Unread pieces are dropped, unless another thread is iterating over them."""
        return unwrap(*self._outcome())

    def cancel(self) -> None:
        """Asks the host to stop the call, and ends any iteration."""
        was_cancelled, self._cancelled = self._cancelled, True
        if not was_cancelled and self._last_frame is None:
            channel.send(b"cancel", self._id)
        self._wake()

    def _add_piece(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self._wake()

    def _end(self, verb: bytes, payload: bytes) -> None:
        self._last_frame = verb, payload
        self._wake()

    def _poll(self, on_change: Callable[[], object]) -> tuple[Any, bool]:
        """Returns the next piece, or the result and True. With neither yet, it returns None and calls on_change later."""
        self._wakers.add(on_change)
        last_frame = self._last_frame  # No piece can follow it.
        if piece := self._take():
            return channel.parse(piece), False
        return (unwrap(last_frame[0], channel.parse(last_frame[1])), True) if last_frame else (None, False)

    def _outcome(self) -> tuple[bytes, Any]:
        """Waits for the call to end, and returns the frame that a synchronous call would have got."""
        self._wait(lambda: self._drain(None))
        assert self._last_frame is not None
        return self._last_frame[0], channel.parse(self._last_frame[1])

    async def _result_async(self) -> Any:
        import asyncio

        task = asyncio.current_task()
        try:
            await asyncio.sleep(0)  # If a task was just created to iterate, let it start.
            await self._wait_async(lambda: self._drain(task))
        except asyncio.CancelledError:
            self.cancel()
            raise
        assert self._last_frame is not None
        return unwrap(self._last_frame[0], channel.parse(self._last_frame[1]))

    def _drain(self, task: object) -> bool:
        """Tells whether the call has ended. It drops the pieces that nobody else can take, or the host would stall.

        task is the one that waits, or None if the whole thread does.
        """
        thread = _thread.get_ident()

        def is_blocked(reader: tuple[int, object]) -> bool:
            return reader[0] == thread and (task is None or reader[1] in (None, task))

        ended = self._last_frame is not None
        while self._pieces and all(map(is_blocked, self._readers.copy())):
            self._take()
        return ended

    @contextlib.contextmanager
    def _reading(self, task: object) -> Iterator[None]:
        reader = _thread.get_ident(), task
        self._readers.append(reader)
        try:
            yield
        finally:
            self._readers.remove(reader)
            self._wake()

    def _is_readable(self) -> bool:
        return bool(self._pieces) or self._cancelled or self._last_frame is not None

    def _is_exhausted(self) -> bool:
        """Tells whether iteration is over, and raises the call's error if that is why."""
        if self._cancelled:
            return True
        if self._last_frame is None or self._pieces:
            return False
        verb, payload = self._last_frame
        if verb == b"error":
            unwrap(verb, channel.parse(payload))
        return True

    def _take(self) -> bytes | None:
        if self._cancelled:
            self._pieces.clear()
            return None
        try:
            piece = self._pieces.popleft()
        except IndexError:
            return None
        if self._last_frame is None:
            channel.send(b"ack", self._id)
        return piece

    def _wake(self) -> None:
        for _ in range(len(self._wakers)):
            with contextlib.suppress(KeyError):  # Another thread took it.
                self._wakers.pop()()

    def _wait(self, is_ready: Callable[[], bool]) -> None:
        changed = _thread.allocate_lock()
        changed.acquire()
        try:
            self._wakers.add(changed.release)
            while not is_ready():
                changed.acquire()
                self._wakers.add(changed.release)
        finally:
            self._wakers.discard(changed.release)

    async def _wait_async(self, is_ready: Callable[[], bool]) -> None:
        import asyncio

        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # The loop was closed.
                loop.call_soon_threadsafe(changed.set)

        try:
            self._wakers.add(wake)
            while not is_ready():
                await changed.wait()
                changed.clear()
                self._wakers.add(wake)
        finally:
            self._wakers.discard(wake)

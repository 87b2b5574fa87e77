"""Semaphores for multiprocessing's locks, queues and ThreadPool.

The real ones are files in /dev/shm, which all processes share. An op has only threads, so these stay in its own memory.
"""

from __future__ import annotations

import functools
import importlib
from _thread import get_ident
from collections.abc import Callable
from typing import Any

RECURSIVE_MUTEX = 0


def install() -> None:
    module = importlib.import_module("_multiprocessing")
    create = functools.partial(_create, module.SemLock)
    vars(create).update(SEM_VALUE_MAX=module.SemLock.SEM_VALUE_MAX)
    vars(module).update(SemLock=create)


def _create(real: Callable[..., object], kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> object:
    # Others, such as joblib, make one to learn whether they can start processes. They must find that they cannot.
    return SemLock(kind, value, maxvalue) if name.startswith("/mp-") else real(kind, value, maxvalue, name, unlink)


class SemLock:
    """Has the methods that multiprocessing.synchronize uses."""

    handle, name = 0, None

    def __init__(self, kind: int, value: int, maxvalue: int) -> None:
        import threading

        self.kind, self.maxvalue = kind, maxvalue
        self._changed = threading.Condition(threading.Lock())
        self._value, self._held, self._holder = value, 0, 0

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        with self._changed:
            if not (self.kind == RECURSIVE_MUTEX and self._is_mine()):
                if not self._changed.wait_for(lambda: self._value > 0, timeout if block else 0):
                    return False
                self._value -= 1
            self._held, self._holder = self._held + 1, get_ident()
            return True

    def release(self) -> None:
        with self._changed:
            if self.kind == RECURSIVE_MUTEX and not self._is_mine():
                raise AssertionError("this thread does not hold the lock that it releases")
            if self.kind != RECURSIVE_MUTEX or self._held == 1:
                if self._value >= self.maxvalue:
                    raise ValueError("the semaphore or lock was released more often than it was acquired")
                self._value += 1
                self._changed.notify()
            self._held -= 1

    __enter__ = acquire

    def __exit__(self, *_: Any) -> None:
        self.release()

    def _count(self) -> int:
        return self._held

    def _is_mine(self) -> bool:
        return self._held > 0 and self._holder == get_ident()

    def _get_value(self) -> int:
        return self._value

    def _is_zero(self) -> bool:
        return self._value == 0

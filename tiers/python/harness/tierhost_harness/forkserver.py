"""Makes this process a fork server. It runs none of the app's own code, and each child confines itself."""

from __future__ import annotations

import ctypes
import gc
import os
from collections.abc import Container

from . import channel
from .traces import HARNESS_DIR


def serve(report: bytes, env: Container[str]) -> bool:
    """Returns only in a child, which is then confined and in its own copy. Says whether it has time to warm up.

    The work is done in tiers/internal/native/c/server.c.
    """
    library = os.path.join(HARNESS_DIR, "..", "fork.so")
    channel.expect_answer = ctypes.CDLL(library).tierhost_expect_answer
    serve = ctypes.PyDLL(library).tierhost_serve  # A PyDLL keeps the interpreter's lock, as a fork needs.
    serve.restype = ctypes.c_bool
    gc.freeze()  # Otherwise each child's collector would touch, and so copy, every page.
    is_idle: bool = serve(report, ctypes.pythonapi.PyOS_BeforeFork, ctypes.pythonapi.PyOS_AfterFork_Child)
    for name in ("HOME", "TMPDIR"):
        if name not in env:
            os.environ[name] = os.getcwd()
    return is_idle

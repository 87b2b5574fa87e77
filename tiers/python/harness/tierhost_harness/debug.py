"""Puts a call under debugpy or pdb. The program was compiled under its real paths, so breakpoints go there."""

from __future__ import annotations

import importlib
import io
import os
import pdb
import sys
from types import FrameType
from typing import Any

from . import channel
from .analysis import Settings


def attach(settings: Settings, op: str) -> None:
    if settings["debugger"] == "pdb":
        _Pdb(settings["shown_dir"], op).arm()
        return
    debugpy = importlib.import_module("debugpy")
    host, _, port = settings["debugger"].partition(":")
    # Its usual adapter is another process, which an op cannot start.
    debugpy.configure(subProcess=False)
    _, bound = debugpy.listen((host, int(port)), in_process_debug_adapter=True)
    print(f"debugpy is listening on {host}:{bound}; attach your editor to it.", file=sys.stderr)
    debugpy.wait_for_client()


class _Terminal(io.StringIO):
    """Reads the lines that are typed to the host."""

    def readline(self, size: int | None = -1, /) -> str:  # type: ignore[override]
        verb, line = channel.ask_host("debug_input", b"{}")
        return str(line) if verb == b"result" else ""


class _Pdb(pdb.Pdb):
    """Stops as the op is entered."""

    def __init__(self, server: str, op: str) -> None:
        super().__init__(
            stdin=_Terminal(), stdout=sys.stdout, nosigint=True, readrc=False, skip=["tierhost", "tierhost_harness.*"]
        )
        self._server, self._op = server, op

    def arm(self) -> None:
        sys.breakpointhook = lambda *_, **__: self.set_trace(sys._getframe(1))
        sys.settrace(self._await_op)

    def _await_op(self, frame: FrameType, event: str, arg: object) -> Any:
        # The harness calls the op, or for an async one the event loop does. A decorator's wrapper counts as the op.
        caller = frame.f_back and frame.f_back.f_code.co_name
        if frame.f_code.co_filename.startswith(self._server) and (caller == "_run" or frame.f_code.co_name == self._op):
            self.set_trace(frame)
            return frame.f_trace
        return None

    def set_quit(self) -> None:
        """Bdb would raise an error in the op, which a step would retry."""
        channel.finish(b"error", b'{"message":"the debugger was quit"}')

    def lookupmodule(self, filename: str) -> str | None:
        for base in (os.path.dirname(self._server), self._server):
            if os.path.isfile(path := os.path.join(base, filename)):
                return path
        return super().lookupmodule(filename)

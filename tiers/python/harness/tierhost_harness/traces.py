"""Tracebacks in the author's terms: server/... and the true line, without the harness."""

from __future__ import annotations

import os
import traceback

from .survey import Settings, explain_missing

HARNESS_DIR = os.path.dirname(os.path.dirname(__file__))


def own_trace(error: BaseException) -> traceback.TracebackException:
    trace = traceback.TracebackException.from_exception(error)
    pending = [trace]
    while pending:
        current = pending.pop()
        current.stack[:] = [frame for frame in current.stack if not frame.filename.startswith((HARNESS_DIR, "<frozen "))]
        pending += filter(None, [current.__cause__, current.__context__, *(getattr(current, "exceptions", None) or [])])
    return trace


def format_trace(error: BaseException) -> str:
    """Formats the traceback. An error that a step raised in an earlier process keeps its original one."""
    return str(getattr(error, "_step_trace", None) or "".join(own_trace(error).format()).rstrip().replace(os.getcwd(), "server"))


def describe(error: BaseException, settings: Settings, copy: str) -> dict[str, object]:
    """The payload of the error frame for what an op raised."""
    trace = own_trace(error)
    text, fix = "".join(trace.format_exception_only()).strip(), ""
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        text, fix = explain_missing(error.name, settings)
    text = text.replace(copy, "server")
    own = [frame for frame in trace.stack if frame.filename.startswith("server/")]
    problems = [{"file": frame.filename, "line": frame.lineno, "text": text, "fix": fix} for frame in own[-1:]]

    # The cause comes first, where a reader of one line finds it.
    lines = ["; ".join(filter(None, [text, fix])), *(f"    at {frame.filename}:{frame.lineno}" for frame in own[-1:])]
    message = "\n".join([*lines, format_trace(error).replace(copy, "server")])
    return {"message": message, "problems": problems}

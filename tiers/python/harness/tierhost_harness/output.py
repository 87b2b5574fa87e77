"""Does for loggers what a normal exit would. Python's own streams are unbuffered, so most ops need none of this."""

from __future__ import annotations

import atexit
import contextlib
import sys


def has_output_to_flush() -> bool:
    streams = (sys.stdout, sys.stderr)
    return atexit._ncallbacks() > 0 or not all(getattr(stream, "write_through", False) for stream in streams)


def flush_output() -> None:
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # It may be closed, or not a stream at all.
            stream.flush()

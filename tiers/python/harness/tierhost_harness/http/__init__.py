"""Sends the requests of an op's HTTP clients to the host.

Every client opens a socket and may wrap it in TLS, so those two are all that is replaced. Until an op starts, and for
a call that does not ask for this, both are Python's own.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tierhost import Context

ctx: Context | None = None  # Set when an op starts.


def _use_threaded_resolver(module: ModuleType) -> None:
    """With aiodns installed, aiohttp would send DNS queries of its own."""
    vars(module).update(DefaultResolver=module.ThreadedResolver)


_HOOKS: dict[str, Callable[[ModuleType], object]] = {
    "socket": lambda _: importlib.import_module(".sockets", __name__),
    "ssl": lambda _: importlib.import_module(".tls", __name__),
    "aiohttp.resolver": _use_threaded_resolver,
}


class _Finder:
    """Hooks a module when it is first imported. Importing these for every program would slow the start and each fork."""

    @staticmethod
    def find_spec(name: str, path: Any, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _HOOKS else None
        # The program may have a socket.py of its own.
        if not spec or not (path or os.path.dirname(spec.origin or "") == os.path.dirname(os.__file__)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module
        loader.exec_module = lambda module: (execute(module), _HOOKS[name](module))
        return spec


def install(has_connections: bool) -> None:
    for name in _HOOKS.keys() & sys.modules.keys():
        _HOOKS[name](sys.modules[name])
    sys.meta_path.insert(0, _Finder)
    if has_connections:
        importlib.import_module(".peer", __name__)

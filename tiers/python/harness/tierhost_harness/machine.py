"""Stands in for what the sandbox refuses and ordinary code expects to work. It grants nothing: the kernel still decides."""

from __future__ import annotations

import _socket
import contextlib
import errno
import functools
import grp
import os
import pwd
import sys
from collections.abc import Callable
from typing import Any

USER = "op"
ATTRIBUTE_SETTERS = ("chmod", "chown", "lchown", "utime")

copy_dir = ""  # The op's own copy of the program. A forked child enters it late.


def install() -> None:
    # A partial does not become a method when it is stored in a class, as pathlib does with these in Python 3.9.
    for name in ATTRIBUTE_SETTERS:
        setter = getattr(os, name)
        replacement = functools.update_wrapper(functools.partial(_set_attribute, setter), setter)
        setattr(os, name, replacement)
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            if setter in supported:
                supported.add(replacement)
    vars(os).update(getlogin=lambda: USER)
    vars(pwd).update(getpwuid=_only(os.getuid(), _user), getpwnam=_only(USER, _user))
    vars(grp).update(getgrgid=_only(os.getgid(), _group), getgrnam=_only(USER, _group))
    for module in filter(None, (_socket, sys.modules.get("socket"))):
        vars(module).update(gethostbyname=functools.partial(_address_of, module.gethostbyname), if_nameindex=lambda: [(1, "lo")])
    with contextlib.suppress(ImportError, AttributeError):  # Some builds of Python have no semaphores to replace.
        from . import semaphore

        semaphore.install()


def _user() -> pwd.struct_passwd:
    return pwd.struct_passwd((USER, "x", os.getuid(), os.getgid(), "", copy_dir, "/bin/false"))


def _group() -> grp.struct_group:
    return grp.struct_group((USER, "x", os.getgid(), []))


def _address_of(look_up: Callable[[str], str], name: str) -> str:
    return "127.0.0.1" if name in ("localhost", _socket.gethostname()) else look_up(name)


def _only(known: object, entry: Callable[[], object]) -> Callable[[object], object]:
    def look_up(key: object) -> object:
        if key != known:
            raise KeyError(f"not found: {key!r}")
        return entry()

    return look_up


def _set_attribute(setter: Callable[..., None], /, path: Any, *args: Any, **options: Any) -> None:
    """The kernel cannot tell whose file it is, so it refuses to change the attributes of any. In the copy they do not matter."""
    try:
        setter(path, *args, **options)
    except PermissionError as error:
        follows = options.get("follow_symlinks", setter.__name__ != "lchown")
        os.stat(path, dir_fd=options.get("dir_fd"), follow_symlinks=follows)  # Path.touch relies on the error for a missing file.
        name = os.path.abspath(os.fsdecode(path))
        real = os.path.realpath(os.path.dirname(name) if os.path.islink(name) and not follows else name)
        if error.errno != errno.EPERM or options.get("dir_fd") is not None or not f"{real}/".startswith(f"{copy_dir}/"):
            raise

"""Forks a worker whenever the tier asks. It runs no app code, and each child confines itself."""

from __future__ import annotations

import ctypes
import gc
import os
import resource
import socket
from binascii import a2b_base64
from typing import Any

from . import channel

PR_SET_PDEATHSIG = 1
PR_SET_SECCOMP = 22
SECCOMP_MODE_FILTER = 2
SYS_LANDLOCK_RESTRICT_SELF = 446  # On every architecture.
SIGKILL = 9
FILTER_INSTRUCTION_BYTES = 8

libc = ctypes.CDLL(None, use_errno=True)
prctl, syscall = libc.prctl, libc.syscall


class FilterProgram(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def serve() -> None:
    """Returns only in a child, which is then confined and in its own copy."""
    gc.freeze()  # Otherwise each child's collector would touch, and so copy, every page.
    server = os.getpid()
    channel.send(b"ready", b"{}")
    while True:
        verb, argument, files = _receive()
        if verb == b"reap":
            channel.send(b"result", b"%d" % os.waitpid(argument, 0)[1])
            continue
        try:
            pid = os.fork()
        except OSError as error:
            pid = -(error.errno or 1)
        if pid == 0:
            # These replace the server's own descriptors.
            for source, target in ((files[0], channel.FD), (files[1], 1), (files[1], 2)):
                os.dup2(source, target)
        for fd in files:
            os.close(fd)
        if pid == 0:
            _confine(server)
            return
        channel.send(b"result", b"%d" % pid)


def _receive() -> tuple[bytes, Any, list[int]]:
    connection = socket.socket(fileno=channel.FD)
    start, files, _, _ = socket.recv_fds(connection, channel.CHUNK_BYTES, 2)
    connection.detach()
    return (*channel.receive(start), files)


def _confine(server: int) -> None:
    _check("prctl", prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(SIGKILL)))
    if os.getppid() != server:
        os._exit(1)
    _, orders, rulesets = _receive()
    os.chdir(orders["dir"])
    os.environ.update(orders["env"])
    for ruleset in rulesets:
        _check("Landlock", syscall(ctypes.c_long(SYS_LANDLOCK_RESTRICT_SELF), ctypes.c_long(ruleset), ctypes.c_long(0)))
        os.close(ruleset)
    for limit in orders["limits"]:
        resource.setrlimit(limit["resource"], (limit["value"], limit["value"]))
    if orders["filter"]:
        instructions = a2b_base64(orders["filter"])
        program = FilterProgram(len(instructions) // FILTER_INSTRUCTION_BYTES, instructions)
        _check("seccomp", prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), ctypes.byref(program)))


def _check(what: str, result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")

"""The ops that package tiertest asks for."""

import builtins
import errno
import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from scripts import AsyncRunner, Runner

from tierhost import HostError


def script(input, ctx):
    return Runner(ctx).run(input)


async def async_script(input, ctx):
    return await AsyncRunner(ctx).run(input)


def echo(input, ctx):
    return input


def nothing(input, ctx):
    pass


def context(input, ctx):
    return [ctx.user_id, ctx.trigger]


def get(input, ctx):
    try:
        return ctx.records.get("global", "notes", input)
    except HostError as error:
        return [error.code, error.status, str(error)]


def print(input, ctx):
    builtins.print(input)
    builtins.print("on stderr", file=sys.stderr)


def spin(input, ctx):
    builtins.print("spinning")
    while True:
        pass


def flood(input, ctx):
    while True:
        builtins.print("flood " * 100)


def throw(input, ctx):
    raise ValueError(input)


def exit(input, ctx):
    os._exit(3)


kept = []


def hog(input, ctx):
    while True:
        kept.append([len(kept)] * 1000)


def not_json(input, ctx):
    return {"tags": {"a set"}}


def garbage(input, ctx):
    os.write(3, input.encode())


def linger(input, ctx):
    threading.Thread(target=time.sleep, args=[3600]).start()
    return "done"


def fresh(input, ctx):
    os.calls = getattr(os, "calls", 0) + 1
    seen = [os.calls, Path("left").exists(), Path("data.txt").read_text(), random.random()]
    Path("left").touch()
    Path("data.txt").write_text("changed")
    return seen


def env(input, ctx):
    return {**os.environ, "cwd": os.getcwd()}


ACTIONS = {
    "read": lambda path: Path(path).read_bytes(),
    "write": lambda path: Path(path).write_text("changed"),
    "chmod": lambda path: os.chmod(path, 0o777),
    "list": os.listdir,
    "link": lambda path: os.link(path, "here"),
    "connect": lambda port: socket.socket().connect(("127.0.0.1", port)),
    "spawn": lambda program: subprocess.run([program, "--version"], check=False),
    "signal": lambda pid: os.kill(pid, signal.SIGTERM),
}


def attempt(input, ctx):
    try:
        ACTIONS[input["action"]](input["target"])
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EXDEV):
            raise
        return "denied"
    return "done"

"""Changes its process in many ways, and describes it. main.js does the same."""

import asyncio
import atexit
import builtins
import ctypes
import json
import os
import random
import secrets
import signal
import sys
import threading
import time
import uuid

kept = []
CONSTANT = b"LONG TEXT"  # The test puts one here, which gets a mapping of its own before any call.


def descend(depth):
    return depth and sum(map(descend, [depth - 1])) + 1


def drop_pages(*_):
    page, dont_need = os.sysconf("SC_PAGESIZE"), 4
    ctypes.CDLL(None).madvise(ctypes.c_void_p((id(CONSTANT) // page + 1) * page), 2 * page, dont_need)
    assert b"\0" in CONSTANT


def throw(mark, *_):
    raise ValueError(mark)


def spin(*_):
    while True:
        pass


changes = {
    "variable": lambda mark, *_: kept.append(mark),
    "global": lambda mark, *_: setattr(builtins, mark, mark),
    "prototype": lambda mark, *_: setattr(json.JSONDecoder, mark, 1),
    "module": lambda mark, *_: sys.modules.update({mark: __import__("dec" + "imal")}),
    "environment": lambda mark, *_: os.environ.update(LEFT=mark),
    "heap": lambda mark, size, _: kept.append([{"text": f"{mark}{n}"} for n in range(size * 10)]),
    "buffer": lambda mark, size, _: kept.append(mark.encode() * size * 300),
    "stack": lambda mark, size, _: descend(size // 3),
    "mapping": drop_pages,
    "descriptor": lambda *_: [os.open("data.txt", os.O_RDONLY), os.pipe()],
    "timer": lambda mark, *_: kept.append(asyncio.new_event_loop().call_later(0, print, mark)),
    "listener": lambda mark, *_: atexit.register(len, mark),
    "random": lambda *_: [random.seed(1), uuid.uuid4()],
    "print": lambda mark, *_: print(mark),
    "call": lambda mark, size, ctx: ctx.records.put("global", "notes", "a", mark),
    "throw": throw,
    "file": lambda mark, *_: os.write(os.open("data.txt", os.O_WRONLY), mark.encode()),
    "folder": lambda *_: os.chdir("/"),
    "umask": lambda *_: os.umask(0o77),
    "signal": lambda *_: signal.signal(signal.SIGUSR2, print),
    "alarm": lambda *_: signal.alarm(100),
    "thread": lambda *_: threading.Thread(target=time.sleep, args=[1000]).start(),
    "output": lambda *_: os.set_blocking(os.dup(1), False),
    "frame": lambda *_: os.write(3, b'call records_get {"collection":"notes","id":"a","scope":"global"}\nresult null\n'),
    "exit": lambda *_: os._exit(1),
    "spin": spin,
}


def blocks(fd):
    try:
        return os.get_blocking(fd)
    except OSError:
        return None


async def look(input, ctx):
    await asyncio.sleep(0.003)
    with open("data.txt") as file:
        data = file.read()
    state = {
        "kept": [kept, CONSTANT.count(b"x")],
        "names": [dir(builtins), dir(json.JSONDecoder), sorted(sys.modules), sorted(os.environ), os.listdir(".")],
        "is_at_home": os.getcwd() == os.environ["HOME"],
        "data": data,
        "descriptors": [blocks(fd) for fd in range(100)],
        "exit": atexit._ncallbacks(),
        "signal": [str(signal.getsignal(signal.SIGUSR2)), signal.getitimer(signal.ITIMER_REAL)],
        "threads": threading.active_count(),
        "answer": ctx.records.get("global", "notes", "absent"),
    }
    return {"pid": os.getpid(), "state": state, "random": [str(random.random()), secrets.token_hex(8), str(uuid.uuid4())]}


def echo(input, ctx):
    return input


def allocate_until_alarm(input, ctx):
    ticks = []
    signal.signal(signal.SIGALRM, lambda *_: ticks.append(1))
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    while len(ticks) < 10:
        bytearray(40 << 20)
    return [os.getpid(), ctx.records.put("global", "notes", "runs", 1)["version"]]


def change(input, ctx):
    for kind in input["kinds"]:
        changes[kind](input["mark"], input["size"], ctx)


# Each round has an op of its own, since one that was discarded is kept from the next few workers.
globals().update({f"change{round}": change for round in range(100)})

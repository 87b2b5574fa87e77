"""main.js has the same ops."""

import functools
import os
import signal
import sys

from tierhost import HostError

POSITIONAL = {"records.put": 4, "records.delete": 3, "records.query": 2}


def echo(input, ctx):
    return input


def whoami(input, ctx):
    return [ctx.user_id, ctx.installation_id, ctx.trigger, ctx.cause["kind"], ctx.run_id]


def repeat(count, ctx):
    return "x" * count


def nest(depth, ctx):
    return [nest(depth - 1, ctx)] if depth else 0


def print(text, ctx):
    sys.stdout.write(text)


def spin(input, ctx):
    sys.stdout.write("last words\n")
    while True:
        pass


def crash(input, ctx):
    sys.stdout.write("last words\n")
    os.kill(os.getpid(), signal.SIGKILL)


async def calls(input, ctx):
    """Each call is [name, *arguments], and gives its answer or its error's code."""
    answers = []
    for name, *args in input:
        options = args.pop() if len(args) > POSITIONAL.get(name, len(args)) else {}
        try:
            answer = functools.reduce(getattr, name.split("."), ctx)(*args, **options)
            if name != "call":
                answer = await answer
            answers.append(answer.decode() if isinstance(answer, bytes) else answer)
        except HostError as error:
            answers.append(error.code)
    return answers


def raw_file(input, ctx):
    ctx.capsule.write("bytes", bytearray(input))
    return list(ctx.capsule.read("bytes"))


def add(times, ctx):
    while times:
        record = ctx.records.get("global", "notes", "counter")
        try:
            ctx.records.put("global", "notes", "counter", (record["doc"] or 0) + 1, version=record["version"])
            times -= 1
        except HostError as error:
            if error.code != "version_conflict":
                raise

"""Carries out the orders in input["do"]. main.js does the same."""

import functools
import math
import os
import random
from datetime import date, datetime, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

from tierhost import HostError, RetryableError, TerminalError


class OwnError(Exception):
    def __init__(self, first, second):
        self.words = [first, second]

    def __str__(self):
        return " ".join(self.words)


ERRORS = {
    "plain": lambda: OwnError("on", "purpose"),
    "terminal": lambda: TerminalError("on purpose"),
    "delayed": lambda: RetryableError("on purpose", delay="2h"),
}


def typed():
    moments = [datetime(2030, 1, 1, 1, 2, 3, 4), datetime(2030, 1, 1, tzinfo=timezone.utc), date(2030, 1, 1)]
    zoned = datetime(2030, 7, 1, tzinfo=ZoneInfo("Europe/Paris"))
    return {"$type": "set", (1, "a"): [*moments, zoned, b"\0", {1}, Decimal("1.10"), 1.0, 2**70, -math.inf, "\0\ud800"]}


def reach(ctx, call):
    name, *args = call
    options = args.pop() if name == "jobs.start" and len(args) == 3 else {}
    return functools.reduce(getattr, name.split("."), ctx)(*args, **options)


def work(ctx, name, order):
    attempt = ctx.current_step["attempt"]
    ctx.call("added", f"{name}#{attempt}")
    answers = [reach(ctx, call) for call in order.get("calls", [])]
    if attempt <= order.get("exits", 0):
        os._exit(1)
    while attempt <= order.get("spins", 0):
        pass
    if attempt <= order.get("fails", 0):
        raise ERRORS[order.get("error", "plain")]()
    if "nest" in order:
        return ctx.sleep(1)
    if "returns" in order:
        return {"typed": typed, "unfit": lambda: {"a": [object()]}, "large": lambda: "x" * order["size"]}[order["returns"]]()
    return answers or name


def obey(ctx, order):
    if "sleep" in order:
        return ctx.sleep(order["sleep"])
    if "wait" in order:
        return ctx.wait_for_signal(order["wait"], timeout=order.get("timeout"))
    if "outside" in order:
        return reach(ctx, order["outside"])
    if "throw" in order:
        raise Exception(order["throw"])
    while "hang" in order:
        pass
    undo = (lambda result: work(ctx, f"undo {result}", order["undo"])) if "undo" in order else None
    name = str(random.random()) if order["step"] == "random" else order["step"]
    result = ctx.step(
        name, lambda: work(ctx, order["step"], order), retry=order.get("retry"), timeout=order.get("timeout"), undo=undo
    )
    if order.get("returns") == "large":
        return None
    return repr(result) == repr(typed()) if "returns" in order else result


def flow(input, ctx):
    results = []
    for order in input["do"]:
        try:
            results.append(obey(ctx, order))
        except BaseException as error:
            if "catch" not in order:
                raise
            results.append(error.code if isinstance(error, HostError) else f"{str(isinstance(error, OwnError)).lower()}: {error}")
    return results


def plain(input, ctx):
    print("printed")
    return [ctx.user_id, ctx.trigger, ctx.cause, input, *(reach(ctx, call) for call in input.get("calls", []))]


listener = hook = nightly = plain

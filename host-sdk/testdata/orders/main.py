# Carries out a list of orders, and returns what each gave. See main.js.
import datetime
import os
import re
import time

from tierhost import AppError, HostError

# Calls whose last argument, if it is an object, holds options.
WITH_OPTIONS = {"query", "count", "list", "url", "wait", "delete", "blobs.put", "app error"}


def fill(value, answers):
    if isinstance(value, list):
        return [fill(item, answers) for item in value]
    return answers[int(value[1])]["id"] if isinstance(value, str) and re.fullmatch(r"\$\d", value) else value


def carry_out(order, ctx, on, answers):
    name, *args = fill(order, answers)
    options = {}
    if WITH_OPTIONS & {name, name.split(".")[-1]} and args and isinstance(args[-1], dict):
        options = args.pop()

    async def later(tx):
        return run(args, ctx, tx)

    if name == "transaction":
        return ctx.records.transaction(lambda tx: run(args, ctx, tx))
    if name == "async transaction":
        return ctx.records.transaction(later)
    if name == "step":
        return ctx.step(args[0], lambda: run(args[1:], ctx), retry={"base": 1})
    if name == "try":
        try:
            return carry_out(args[0], ctx, on, answers)
        except AppError as error:
            return [error.code, error.message, error.status, error.data]
        except Exception as error:
            return error.code if isinstance(error, HostError) else str(error)
    if name == "add":
        on.put("global", "notes", args[0], (on.get("global", "notes", args[0])["doc"] or 0) + args[1])
    elif name == "expect":
        if on.get("global", "notes", args[0])["doc"] != args[1]:
            raise ValueError("unexpected")
    elif name == "app error":
        raise AppError(*args, **options)
    elif name == "throw":
        if not args or ctx.current_step["attempt"] <= args[0]:
            raise ValueError("thrown")
    elif name == "pause":
        time.sleep(args[0] / 1000)
    elif name == "date":
        return datetime.date(1970, 1, 1)
    elif name == "exit":
        os._exit(1)
    elif name == "member":
        return [ctx.user_id, ctx.installation_id]
    else:
        first, _, second = name.replace("waitForSignal", "wait_for_signal").partition(".")
        target = on if first == "tx" else getattr(ctx, first)
        answer = (getattr(target, second) if second else target)(*args, **options)
        return answer.decode() if isinstance(answer, bytes) else answer
    return None


def run(orders, ctx, on=None):
    answers = []
    for order in orders if isinstance(orders, list) else []:
        answers.append(carry_out(order, ctx, on or ctx.records, answers))
    return answers


live = flow = listener = run

"""A worker: gets ready, runs one call, and waits to be killed or rewound."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from tierhost import Context

from . import channel, http, machine
from .analysis import Analysis, Settings
from .packages import add_site_dir, load_packages
from .program import Program, preload
from .steps import complete
from .traces import HARNESS_DIR, describe, shorten_printed_traces
from .values import NotJSON, encode

REHEARSAL = compile(
    "def op(data, ctx): return [ctx.records.get('global', 'c', 'id')['id'], ctx.records.put('global', 'c', 'id', data)]",
    "",
    "exec",
)


class NotExported(Exception):
    """The entrypoint has no function for the op."""


class NotEvaluated(Exception):
    """The program's module code raised the exception that is this one's argument."""


def main() -> None:
    for name in ("PYTHONHASHSEED", "LD_BIND_NOW"):
        os.environ.pop(name, None)
    with open(os.path.join(HARNESS_DIR, "..", "settings.json"), "rb") as file:
        settings: Settings = json.load(file)
    if settings["packages_dir"]:
        add_site_dir(settings["packages_dir"])
    analysis = Analysis(settings)
    if analysis.errors:
        channel.finish(b"error", encode({"problems": analysis.errors}))
    found: dict[str, object] = {"problems": analysis.problems, "surveys": bool(analysis.foreign - {"tierhost"})}
    if settings["inventory"] and analysis.foreign:
        from .inventory import needed

        found["packages"] = needed(analysis.foreign)
    machine.install()
    http.install(settings["connections"])
    shorten_printed_traces()
    preload(analysis)
    renewals = [] if settings["parity"] else load_packages(analysis)
    program = Program(analysis) if settings["entry"] else None
    has_time, awaits_checkpoint = True, False
    if settings["fork"]:
        from . import forkserver  # Needs ctypes, which some builds of Python lack.

        _warm_up(20)
        has_time, awaits_checkpoint = forkserver.serve(encode(found), settings["env"] or {}), forkserver.awaits_checkpoint()
        if not awaits_checkpoint:
            _renew(renewals)

    machine.copy_dir = os.getcwd()
    evaluate: Callable[[], object] = SimpleNamespace
    if program:
        program.enter(machine.copy_dir)
        evaluate = program.evaluate
    if has_time:
        _warm_up(1)
    if awaits_checkpoint:
        forkserver.checkpoint()
        _renew(renewals)
    if not settings["fork"]:
        channel.send(b"ready", encode(found))
    try:
        call = channel.receive()[1]
        if call["kind"] == "imports":
            from .survey.imports import survey

            channel.finish(b"result", encode(survey(analysis, evaluate)))
        if settings["debugger"]:
            from .debug import attach

            attach(settings, call["op"].replace("-", "_"))
        outcome = b"result", _run(call, evaluate, channel.ask_host)
    except MemoryError:
        outcome = b"error", channel.OUT_OF_MEMORY
    except NotJSON as error:
        outcome = b"error", encode({"message": str(error)})
    except NotExported as error:
        fix = "add it, or remove the op from the manifest"
        message = f"server/{settings['entry']} defines no function named {error}; {fix}"
        outcome = b"error", encode({"message": message})
    except NotEvaluated as error:
        outcome = b"error", encode({**describe(error.args[0], settings), "not_started": True})
    except BaseException as error:
        outcome = b"error", encode(describe(error, settings))
    channel.finish(*outcome)


def _renew(renewals: list[Callable[[], object]]) -> None:
    for renew in renewals:
        renew()


def _run(
    call: dict[str, Any],
    evaluate: Callable[[], object],
    exchange: Callable[[str, bytes], tuple[bytes, Any]],
) -> bytes:
    if call["kind"] == "probe":
        return encode(call["input"])
    try:
        module = evaluate()
    except MemoryError:
        raise
    except BaseException as error:
        raise NotEvaluated(error) from None

    def function(op: str) -> Any:
        found = vars(module).get(op.replace("-", "_"))
        return found if callable(found) else None

    if call["kind"] == "exports":
        return encode([op for op in call["input"] if function(op) is None])
    op = function(call["op"])
    if op is None:
        raise NotExported(call["op"].replace("-", "_"))
    ctx = Context(call["context"], exchange)
    if call.get("http"):
        http.ctx = ctx
    try:
        result = complete(op(call["input"], ctx))
    except Exception:
        if call["durable"]:
            ctx._steps.settle("thrown")
        raise
    if call["durable"]:
        ctx._steps.settle("returned")
    return encode(result, "the result")


def _warm_up(rounds: int) -> None:
    """Runs a few built-in calls, so that this code is specialised and its pages are copied before the real call."""
    reading, writing = os.pipe()

    def exchange(name: str, args: bytes) -> tuple[bytes, Any]:
        with channel.turn:
            channel.send(name.encode(), args, writing)
            return channel.receive(fd=reading)

    def evaluate() -> object:
        module = SimpleNamespace()
        exec(REHEARSAL, vars(module))
        return module

    for _ in range(rounds):
        _, call = exchange(
            "run", b'{"kind":"op","op":"op","durable":false,"input":{"a":[1,"b"]},"context":{"cause":{},"trigger":"sync"}}'
        )
        exchange("result", _run(call, evaluate, exchange))
    os.close(reading)
    os.close(writing)

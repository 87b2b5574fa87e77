"""Steps, sleeps and waits. The host decides the outcome of each; this runs the functions."""

from __future__ import annotations

import contextlib
import functools
import importlib
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextvars import ContextVar, copy_context
from types import CoroutineType
from typing import Any

from . import channel
from .codec import pack, unpack
from .errors import AppError, HostError, RetryableError, TerminalError
from .traces import app_error, format_trace
from .values import NotJSON

# Tells the asyncio tasks of a step from those that run beside it.
_in_step: ContextVar[bool] = ContextVar("in_step", default=False)


def complete(result: object) -> object:
    """Runs what an async function returned, and passes on any other result."""
    if not isinstance(result, CoroutineType):
        return result
    import asyncio  # Slow to import, and loaded ahead if the program has an async function.

    # Not asyncio.run, which would wait for the tasks and threads that are left.
    run = asyncio.new_event_loop().run_until_complete
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(1).submit(copy_context().run, run, result).result()  # A thread can run only one loop.
    return run(result)


def _encode_result(result: object, step: str | None) -> dict[str, object]:
    name = f'the result of step "{step}"'
    try:
        return {"value": None if step is None else pack(result, name)}
    except (NotJSON, RecursionError) as error:
        raise TerminalError(str(error) if isinstance(error, NotJSON) else f"{name} holds itself") from None


def _encode_error(raised: BaseException) -> dict[str, object]:
    kind = type(raised)
    message = raised.args[0] if len(raised.args) == 1 and isinstance(raised.args[0], str) else str(raised)
    error = {"name": kind.__qualname__, "module": kind.__module__, "message": message, "trace": format_trace(raised)}
    try:
        reported = app_error(raised)
    except NotJSON as unfit:
        return _encode_error(TerminalError(str(unfit)))
    fields = {}
    for name, value in vars(raised).items():
        with contextlib.suppress(NotJSON, RecursionError):
            fields[name] = pack(value, name)
    delay = raised.delay if isinstance(raised, RetryableError) else None
    return {"error": {**error, **reported, "fields": fields, "terminal": isinstance(raised, TerminalError)}, "delay": delay}


def _decode_error(stored: dict[str, Any]) -> Exception:
    """Makes an error of the class that was raised, without calling its constructor, whose arguments were not stored."""
    try:
        kind: Any = functools.reduce(
            getattr, stored["name"].split("."), importlib.import_module(stored.get("module", "tierhost"))
        )
        error: Exception = kind.__new__(kind) if issubclass(kind, Exception) else Exception()
        error.args = (stored["message"],)
    except (ImportError, AttributeError, TypeError):
        error = (TerminalError if stored.get("terminal") else Exception)(f"{stored['name']}: {stored['message']}")
        if "app_error" in stored:
            error = AppError(stored["message"])
    fields = {name: unpack(value) for name, value in stored.get("fields", {}).items()}
    vars(error).update({**fields, **stored.get("app_error", {})}, _step_trace=stored.get("trace"))
    return error


class Steps:
    def __init__(self, call: Callable[..., Any]) -> None:
        self.turns: dict[object, Any] = {}  # The lock of AsyncSteps, by event loop.
        self._running: tuple[dict[str, Any] | None, int] = None, 0  # An attempt, and the thread that began it.
        self._call = call
        self._undos: dict[int, Callable[[Any], object]] = {}
        self._ahead: list[dict[str, Any]] = []  # The answers that the host has sent ahead, last first.
        self._replayed: list[dict[str, object]] = []  # Those that were used, which the host has not heard of yet.

    @property
    def current(self) -> dict[str, Any] | None:
        """The attempt that the caller is part of. Other threads may work for it."""
        attempt, thread = self._running
        return attempt if attempt and (_in_step.get() or get_ident() != thread) else None

    def ask(self, call: str, **args: Any) -> Any:
        """Makes a call of the journal, unless the host has sent its answer ahead."""
        ahead = self._ahead
        if ahead and ahead[-1]["call"] == call and ahead[-1].get("name") == args.get("name") and not self.current:
            answer, options = ahead.pop(), args.get("options", {})
            self._replayed.append({"seq": answer["seq"], "options": options} if options.get("undo") else {"seq": answer["seq"]})
            return answer
        self._ahead = []
        answer = self._call(call, **args, replayed=self._replayed)
        self._ahead, self._replayed = (answer or {}).get("next", [])[::-1], []
        return answer

    def step(
        self,
        name: str,
        fn: Callable[[], object],
        options: dict[str, object],
        undo: Callable[[Any], object] | None,
    ) -> Any:
        answer = self.begin(name, fn, options, undo)
        if answer["do"] == "run":
            with self.attempt(answer, name) as attempt:
                attempt["result"] = complete(fn())
            answer = attempt["answer"]
        return unpack(self.outcome(answer))

    def begin(self, name: str, fn: object, options: dict[str, object], undo: Callable[[Any], object] | None) -> Any:
        if not callable(fn) or not callable(undo or fn):
            raise TypeError("ctx.step takes a name and a function, and undo is a function too")
        answer = self.ask("step_begin", name=name, options={**options, "undo": undo is not None})
        if undo and "step" in answer:
            self._undos[answer["step"]] = undo
        return answer

    @contextlib.contextmanager
    def attempt(self, order: dict[str, Any], name: str | None) -> Iterator[dict[str, Any]]:
        """Yields a dict for the block's "result", reports that or its exception, and adds the host's "answer".

        An undo has no name, and its result is dropped.
        """
        before, self._running, token = self._running, (order, get_ident()), _in_step.set(True)
        attempt: dict[str, Any] = {}
        try:
            try:
                yield attempt
                outcome = _encode_result(attempt["result"], name)
            except Exception as raised:
                outcome = _encode_error(raised)
            try:
                attempt["answer"] = self.ask("step_end", **outcome)
            except HostError as refusal:
                attempt["answer"] = self.ask("step_end", **_encode_error(TerminalError(str(refusal))))
        finally:
            self._running = before
            _in_step.reset(token)

    def outcome(self, answer: dict[str, Any]) -> Any:
        """Never returns if the host says to park, so that no except or finally can run."""
        if answer["do"] == "park":
            self.settle("parked")
            channel.finish(b"result", b"null")
        if answer["do"] == "throw":
            raise _decode_error(answer["error"])
        return answer["value"]

    def settle(self, state: str) -> None:
        """Tells the host that the op can go no further, and runs the undos that it asks for."""
        while (order := self.ask("settle", state=state))["do"] == "run":
            with self.attempt(order, None) as attempt:
                attempt["result"] = complete(self._undos[order["undoes"]](unpack(order["value"])))

    def sleep(self, duration: str | float) -> None:
        self.outcome(self.ask("sleep", duration=duration))

    def wait(self, call: str, name: str, timeout: str | float | None, **options: object) -> Any:
        return self.outcome(self.ask(call, name=name, options={**options, "timeout": timeout}))

    def run_operator(self, name: str, input: object) -> Any:
        """Takes the steps that the host asks for."""
        order = self._call("operator_begin", input=input, name=name)
        while order["do"] != "return":
            if order["do"] == "wait":
                outcome = self.wait("jobs_wait", order["name"], None)
            else:
                outcome = self.step(order["name"], functools.partial(self._call, order["call"], **order["args"]), {}, None)
            order = self._call("operator_next", operator=order["operator"], outcome=outcome)
        return order["value"]

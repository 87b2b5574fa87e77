"""What steps, sleeps, waits, questions and operators do when the op awaits them."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from .codec import unpack
from .steps import Steps


class AsyncSteps:
    """Runs a step's function on the op's own event loop. Tasks take turns, as they do when a call blocks."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    async def step(
        self,
        name: str,
        fn: Callable[[], object],
        *,
        retry: dict[str, Any] | None = None,
        timeout: str | float | None = None,
        undo: Callable[[Any], object] | None = None,
    ) -> Any:
        async def run() -> Any:
            answer = self._steps.begin(name, fn, {"retry": retry, "timeout": timeout}, undo)
            if answer["do"] == "run":
                with self._steps.attempt(answer, name) as attempt:
                    result = fn()
                    attempt["result"] = await result if inspect.isawaitable(result) else result
                answer = attempt["answer"]
            return unpack(self._steps.outcome(answer))

        return await self._in_turn(run)

    async def sleep(self, duration: str | float) -> None:
        async def run() -> None:
            self._steps.sleep(duration)

        await self._in_turn(run)

    async def wait_for_signal(self, name: str, *, timeout: str | float | None = None) -> Any:
        return await self._wait("wait", name, timeout)

    async def wait(self, id: str, *, timeout: str | float | None = None) -> Any:
        return await self._wait("jobs_wait", id, timeout)

    async def ask(self, question: str, *, schema: object = None, timeout: str | float | None = None) -> Any:
        return await self._wait("ask", question, timeout, schema=schema)

    async def run(self, name: str, input: object = None) -> Any:
        async def run() -> Any:
            return self._steps.run_operator(name, input)

        return await self._in_turn(run)

    async def _wait(self, call: str, name: str, timeout: str | float | None, **options: object) -> Any:
        async def run() -> Any:
            return self._steps.wait(call, name, timeout, **options)

        return await self._in_turn(run)

    async def _in_turn(self, run: Callable[[], Awaitable[Any]]) -> Any:
        if self._steps.current:
            return await run()  # The host refuses it, and says why.
        loop = asyncio.get_running_loop()
        async with self._steps.turns.setdefault(loop, asyncio.Lock()):
            # In a task of its own it yields on a replay too, so tasks reach their steps in the same order.
            task = asyncio.ensure_future(run())
            try:
                return await asyncio.shield(task)
            finally:
                while not task.done():  # A step that has begun ends with an outcome, even if its caller is cancelled.
                    await asyncio.wait([task])

"""Runs the scripts that tiertest.Script describes: with threads, and with asyncio."""

from __future__ import annotations

import asyncio
import inspect
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tierhost import Context, HostError

Script = list[list[Any]]


class Runner:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.streams: dict[str, Any] = {}

    def run(self, script: Script) -> Any:
        values = []
        for action, *args in script:
            try:
                values.append(getattr(self, action)(*args))
            except HostError as error:
                values.append(f"!{error.code}")
        return values

    def call(self, name: str, args: object = None) -> Any:
        return self.ctx.call(name, args)

    def open(self, name: str, args: object = None) -> None:
        self.streams[name] = self.ctx.stream(name, args)

    def result(self, name: str) -> Any:
        return self.streams[name].result()

    def cancel(self, name: str) -> None:
        self.streams[name].cancel()

    def first(self, name: str) -> Any:
        self.iterator = iter(self.streams[name])  # It stays open, which must not stall a wait for the result.
        return next(self.iterator)

    def read(self, name: str) -> Any:
        pieces = []
        try:
            for piece in self.streams[name]:
                pieces.append(piece)
        except HostError as error:
            pieces.append(f"!{error.code}")
        return pieces

    def pause(self) -> Any:
        time.sleep(0.001)

    def together(self, *scripts: Script) -> Any:
        threading.stack_size(128 * 1024)  # Stacks count towards memory_mb.
        return list(ThreadPoolExecutor(len(scripts)).map(self.run, scripts))

    def step(self, name: str, script: Script, undo: Script | None = None) -> Any:
        on_undo = None if undo is None else lambda value: self.run([*undo, ["call", "undone", value]])
        return self.ctx.step(name, lambda: self.run(script), undo=on_undo)

    def current(self) -> Any:
        return self.ctx.current_step

    def sleep(self, duration: str) -> None:
        self.ctx.sleep(duration)

    def wait(self, name: str) -> Any:
        return self.ctx.wait_for_signal(name)

    def print(self, text: str) -> None:
        print(text)

    def throw(self, message: str) -> None:
        raise ValueError(message)


class AsyncRunner(Runner):
    async def run(self, script: Script) -> Any:
        values = []
        for action, *args in script:
            try:
                value = getattr(self, action)(*args)
                values.append(await value if inspect.iscoroutine(value) else value)
            except HostError as error:
                values.append(f"!{error.code}")
        return values

    async def result(self, name: str) -> Any:
        return await self.streams[name]

    async def first(self, name: str) -> Any:
        async for piece in self.streams[name]:
            return piece

    async def read(self, name: str) -> Any:
        pieces = []
        try:
            async for piece in self.streams[name]:
                pieces.append(piece)
        except HostError as error:
            pieces.append(f"!{error.code}")
        return pieces

    async def pause(self) -> None:
        await asyncio.sleep(0.001)

    async def together(self, *scripts: Script) -> Any:
        return await asyncio.gather(*map(self.run, scripts))

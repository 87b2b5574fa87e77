"""Runs a transaction's function for as long as the host says to. The host keeps its reads and writes."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from .codec import pack, unpack
from .steps import complete

# The id of the transaction whose function is running.
current: ContextVar[int | None] = ContextVar("transaction", default=None)


class _Attempt:
    """Makes the calls of tx. What the function leaves running must not reach a later attempt."""

    def __init__(self, call: Callable[..., Any], id: int) -> None:
        self._call = call
        self.id: int | None = id

    def __call__(self, call: str, /, **args: object) -> Any:
        return self._call(call, **args, transaction=self.id)


def transact(call: Callable[..., Any], is_in_step: bool, run: Callable[[Callable[..., Any]], object]) -> Any:
    """run gets the function that makes the calls of tx. In a step, the host records the result."""
    begun = call("tx_begin")
    if "transaction" not in begun:
        return unpack(begun["value"])
    id = begun["transaction"]
    while True:
        attempt, token = _Attempt(call, id), current.set(id)
        try:
            try:
                result = complete(run(attempt))
            finally:
                attempt.id = None
                current.reset(token)
            value = pack(result, "the result of the transaction") if is_in_step else None
        except Exception:
            if not call("tx_end", threw=True, transaction=id)["retry"]:
                raise
        else:
            if not call("tx_end", transaction=id, value=value)["retry"]:
                return result

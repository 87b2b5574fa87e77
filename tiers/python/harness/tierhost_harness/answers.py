"""Turns the answer of a host call into what the op gets."""

from __future__ import annotations

from binascii import a2b_base64
from collections.abc import Generator
from typing import Any

from .errors import HostError


class _Awaitable:
    """Makes await on an answer harmless."""

    def __await__(self) -> Generator[None, None, Any]:
        yield from ()
        return self


class AnswerDict(_Awaitable, dict[str, Any]):
    pass


class AnswerBytes(_Awaitable, bytes):
    pass


# Error messages use the names that the op's author knows.
AnswerDict.__name__, AnswerBytes.__name__ = "dict", "bytes"


def unwrap(verb: bytes, payload: Any) -> Any:
    """Returns the answer in a result frame, or raises the HostError in an error frame."""
    if verb == b"error":
        raise HostError(payload["message"], payload["code"], payload["status"])
    return AnswerDict(payload) if isinstance(payload, dict) else payload


def bytes_of(message: dict[str, Any]) -> bytes:
    """Returns the body of an HTTP message, which the host sends as text if it can."""
    encoded = message.get("body_b64")
    return a2b_base64(encoded) if encoded else str(message.get("body", "")).encode()

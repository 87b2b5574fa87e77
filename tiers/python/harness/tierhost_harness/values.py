"""JSON for an op's values."""

from __future__ import annotations

import json
import math

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class NotJSON(Exception):
    """A value that JSON cannot hold."""


def encode(value: object, name: str = "the value") -> bytes:
    """Encodes a value. name describes it in error messages."""
    try:
        # A lone surrogate has no UTF-8, and its backslash form is a JSON escape too.
        return _encode(value).encode("utf-8", "backslashreplace")
    except (TypeError, ValueError, RecursionError) as error:
        raise NotJSON(_first_unfit(value, name) or f"{name} is not JSON: {error}") from None


def _first_unfit(value: object, name: str) -> str | None:
    pending: list[tuple[str, object]] = [(name, value)]
    seen: set[int] = set()
    while pending:
        path, item = pending.pop()
        if isinstance(item, (dict, list, tuple)):
            if id(item) in seen:
                continue
            seen.add(id(item))
            if isinstance(item, dict):
                children = [(f"{path}.{key}", child) for key, child in item.items()]
            else:
                children = [(f"{path}[{index}]", child) for index, child in enumerate(item)]
            pending += reversed(children)
        elif isinstance(item, float) and not math.isfinite(item):
            return f"{path} is {item}, which JSON cannot hold"
        elif not (item is None or isinstance(item, (str, int, float))):
            return f"{path} is of type {type(item).__name__}, which JSON cannot hold"
    return None

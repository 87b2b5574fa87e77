"""What an op can import: its ctx and the errors. It only relays; every rule is the host's."""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Generator
from typing import Any

from tierhost_harness.values import NotJSON, encode

__all__ = ["Capsule", "Collect", "Context", "HostError", "Records"]


class HostError(Exception):
    """A host call was refused."""

    def __init__(self, message: str, code: str, status: int) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class _Awaitable:
    """Makes await on an answer harmless."""

    def __await__(self) -> Generator[None, None, Any]:
        yield from ()
        return self


class _Answer(_Awaitable, dict[str, Any]):
    pass


class _Bytes(_Awaitable, bytes):
    pass


class _Relay:
    def __init__(self, exchange: Callable[[str, bytes], tuple[bytes, Any]]) -> None:
        self._exchange = exchange

    def _call(self, call: str, /, **args: object) -> Any:
        try:
            text = encode(args, "arguments")
        except NotJSON as error:
            raise HostError(f"{call} failed [bad_request 400]: {error}", "bad_request", 400) from None
        verb, payload = self._exchange(call, text)
        if verb == b"error":
            raise HostError(payload["message"], payload["code"], payload["status"])
        return _Answer(payload) if isinstance(payload, dict) else payload


class Records(_Relay):
    def get(self, scope: str, collection: str, id: str) -> Any:
        return self._call("records_get", collection=collection, id=id, scope=scope)

    def put(self, scope: str, collection: str, id: str, data: object, *, version: int | None = None) -> Any:
        options = {"version": version}
        return self._call("records_put", collection=collection, data=data, id=id, options=options, scope=scope)

    def delete(self, scope: str, collection: str, id: str, *, version: int | None = None) -> Any:
        return self._call("records_delete", collection=collection, id=id, options={"version": version}, scope=scope)

    def query(
        self,
        scope: str,
        collection: str,
        *,
        where: dict[str, Any] | None = None,
        sort: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Any:
        options = {"after": after, "limit": limit, "sort": sort, "where": where}
        return self._call("records_query", collection=collection, options=options, scope=scope)


class Capsule(_Relay):
    def read(self, path: str) -> bytes:
        return _Bytes(a2b_base64(self._call("capsule_read", path=path)["base64"]))

    def write(self, path: str, data: bytes | bytearray | memoryview | str) -> Any:
        if isinstance(data, (bytes, bytearray, memoryview)):
            return self._call("capsule_write", base64=b2a_base64(data, newline=False).decode(), path=path)
        return self._call("capsule_write", path=path, text=data)


class Collect(_Relay):
    def submit(self, channel: str, payload: object) -> Any:
        return self._call("collect_submit", channel=channel, payload=payload)


class Context(_Relay):
    def __init__(self, caller: dict[str, Any], exchange: Callable[[str, bytes], tuple[bytes, Any]]) -> None:
        super().__init__(exchange)
        vars(self).update(caller)
        self.records = Records(exchange)
        self.capsule = Capsule(exchange)
        self.collect = Collect(exchange)

    def fetch(self, url: str) -> Any:
        return self._call("web_fetch", url=url)

    def call(self, name: str, args: object = None) -> Any:
        return self._call("call", args=args, name=name)

"""What an op can import: its ctx and the errors. It only relays calls; the host enforces every rule."""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tierhost_harness.answers import AnswerBytes, bytes_of, unwrap
from tierhost_harness.errors import HostError, RetryableError, TerminalError
from tierhost_harness.steps import Steps
from tierhost_harness.values import NotJSON, encode

if TYPE_CHECKING:
    from tierhost_harness.call import Call

__all__ = ["Capsule", "Collect", "Context", "Egress", "HostError", "Jobs", "Records", "RetryableError", "TerminalError"]


class _Relay:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call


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
        return AnswerBytes(a2b_base64(self._call("capsule_read", path=path)["base64"]))

    def write(self, path: str, data: bytes | bytearray | memoryview | str) -> Any:
        if isinstance(data, (bytes, bytearray, memoryview)):
            return self._call("capsule_write", base64=b2a_base64(data, newline=False).decode(), path=path)
        return self._call("capsule_write", path=path, text=data)


class Collect(_Relay):
    def submit(self, channel: str, payload: object) -> Any:
        return self._call("collect_submit", channel=channel, payload=payload)


class Egress(_Relay):
    def invoke(self, template: str, params: dict[str, Any] | None = None) -> Any:
        return self._call("egress_invoke", params=params, template=template)


class Jobs(_Relay):
    def start(self, op: str, input: object = None, *, idempotency_key: str | None = None, member: str | None = None) -> Any:
        return self._call("jobs_start", input=input, op=op, options={"idempotency_key": idempotency_key, "member": member})

    def get(self, id: str) -> Any:
        return self._call("jobs_get", id=id)

    def signal(self, id: str, name: str, payload: object = None) -> None:
        self._call("jobs_signal", id=id, name=name, payload=payload)


class Context:
    def __init__(self, caller: dict[str, Any], exchange: Callable[[str, bytes], tuple[bytes, Any]]) -> None:
        vars(self).update(caller)
        if request := caller.get("request"):
            request = {**{name: request[name] for name in ("method", "headers", "query")}, "body": bytes_of(request)}
        self.request = request
        self._exchange = exchange
        self._steps = Steps(self._call)
        self.records = Records(self._call)
        self.capsule = Capsule(self._call)
        self.collect = Collect(self._call)
        self.egress = Egress(self._call)
        self.jobs = Jobs(self._call)

    def _encode(self, call: str, args: dict[str, object]) -> bytes:
        if self._steps.current:
            args["step"] = self._steps.current["step"]
        try:
            return encode(args, "arguments")
        except NotJSON as error:
            raise HostError(f"{call} failed [bad_request 400]: {error}", "bad_request", 400) from None

    def _call(self, call: str, /, **args: object) -> Any:
        """Makes a host call and waits for its answer."""
        verb, payload = self._exchange(call, self._encode(call, args))
        return unwrap(verb, payload)

    def _start(self, call: str, /, **args: object) -> Call:
        """Starts a host call without blocking. Its answer may come in pieces."""
        from tierhost_harness import multiplexer

        return multiplexer.start(call, self._encode(call, args), streamed=True)

    @property
    def current_step(self) -> dict[str, Any] | None:
        attempt = self._steps.current
        return attempt and {"key": attempt["key"], "attempt": attempt["attempt"]}

    def emit(self, event: str, payload: object = None) -> Any:
        return self._call("emit", event=event, payload=payload)

    def step(
        self,
        name: str,
        fn: Callable[[], object],
        *,
        retry: dict[str, Any] | None = None,
        timeout: str | float | None = None,
        undo: Callable[[Any], object] | None = None,
    ) -> Any:
        return self._steps.step(name, fn, {"retry": retry, "timeout": timeout}, undo)

    def sleep(self, duration: str | float) -> None:
        self._steps.sleep(duration)

    def wait_for_signal(self, name: str, *, timeout: str | float | None = None) -> Any:
        return self._steps.wait(name, timeout)

    def fetch(self, url: str) -> Any:
        return self._call("web_fetch", url=url)

    def connect(self, name: str) -> Any:
        return self._call("connect", name=name)

    def call(self, name: str, args: object = None) -> Any:
        return self._call("call", args=args, name=name)

    def stream(self, name: str, args: object = None) -> Call:
        return self._start("call", args=args, name=name)

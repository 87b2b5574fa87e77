"""What an op can import: its ctx and the errors. It only relays calls; the host enforces every rule."""

from __future__ import annotations

from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tierhost_harness import transactions
from tierhost_harness.answers import AnswerBytes, bytes_of, unwrap
from tierhost_harness.errors import AppError, HostError, RetryableError, TerminalError
from tierhost_harness.steps import Steps
from tierhost_harness.values import NotJSON, encode

if TYPE_CHECKING:
    from tierhost_harness.call import Call

__all__ = [
    "AppError",
    "Blobs",
    "Capsule",
    "Collect",
    "Context",
    "Egress",
    "HostError",
    "Jobs",
    "Models",
    "Operators",
    "Records",
    "RetryableError",
    "TerminalError",
    "Transaction",
]


class _Relay:
    def __init__(self, call: Callable[..., Any], steps: Steps) -> None:
        self._call = call
        self._steps = steps


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def _content(data: object) -> dict[str, object]:
    if isinstance(data, (bytes, bytearray, memoryview)):
        return {"base64": b2a_base64(data, newline=False).decode()}
    return {"text": data}


class Transaction(_Relay):
    _family = "tx"

    def _on(self, verb: str, scope: str, collection: str, **args: object) -> Any:
        return self._call(f"{self._family}_{verb}", collection=collection, **args, scope=scope)

    def get(self, scope: str, collection: str, id: str) -> Any:
        return self._on("get", scope, collection, id=id)

    def put(self, scope: str, collection: str, id: str, data: object, *, version: int | None = None) -> Any:
        return self._on("put", scope, collection, data=data, id=id, options={"version": version})

    def delete(self, scope: str, collection: str, id: str, *, version: int | None = None) -> Any:
        return self._on("delete", scope, collection, id=id, options={"version": version})

    def query(
        self,
        scope: str,
        collection: str,
        *,
        where: dict[str, Any] | None = None,
        range: dict[str, Any] | None = None,
        prefix: str | None = None,
        sort: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Any:
        options = {"after": after, "limit": limit, **_given(prefix=prefix, range=range), "sort": sort, "where": where}
        return self._on("query", scope, collection, options=options)

    def count(
        self,
        scope: str,
        collection: str,
        *,
        where: dict[str, Any] | None = None,
        range: dict[str, Any] | None = None,
        prefix: str | None = None,
    ) -> Any:
        return self._on("count", scope, collection, options=_given(prefix=prefix, range=range, where=where))


class Records(Transaction):
    _family = "records"

    def transaction(self, fn: Callable[[Transaction], object]) -> Any:
        if not callable(fn):
            raise TypeError("ctx.records.transaction takes a function, which gets tx")
        return transactions.transact(self._call, bool(self._steps.current), lambda call: fn(Transaction(call, self._steps)))


class Capsule(_Relay):
    def read(self, path: str) -> bytes:
        return AnswerBytes(a2b_base64(self._call("capsule_read", path=path)["base64"]))

    def write(self, path: str, data: bytes | bytearray | memoryview | str) -> Any:
        return self._call("capsule_write", **_content(data), path=path)

    def list(self, prefix: str | None = None, *, after: str | None = None, limit: int | None = None) -> Any:
        return self._call("capsule_list", options=_given(after=after, limit=limit), prefix=prefix)

    def delete(self, path: str) -> Any:
        return self._call("capsule_delete", path=path)


class Blobs(_Relay):
    def put(self, data: bytes | bytearray | memoryview | str, *, name: str | None = None) -> Any:
        return self._call("blobs_put", **_content(data), options=_given(name=name))

    def get(self, id: str) -> bytes:
        return AnswerBytes(a2b_base64(self._call("blobs_get", id=id)["base64"]))

    def info(self, id: str) -> Any:
        return self._call("blobs_info", id=id)

    def delete(self, id: str) -> Any:
        return self._call("blobs_delete", id=id)

    def list(self, *, after: str | None = None, limit: int | None = None) -> Any:
        return self._call("blobs_list", options=_given(after=after, limit=limit))

    def url(self, id: str, *, expires: str | float | None = None) -> Any:
        return self._call("blobs_url", id=id, options=_given(expires=expires))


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

    def cancel(self, id: str) -> Any:
        return self._call("jobs_cancel", id=id)

    def wait(self, id: str, *, timeout: str | float | None = None) -> Any:
        return self._steps.wait("jobs_wait", id, timeout)


class Models:
    def __init__(self, call: Callable[..., Any], start: Callable[..., Call]) -> None:
        self._call = call
        self._start = start

    def generate(
        self,
        name: str,
        *,
        system: str | None = None,
        messages: list[dict[str, str]] | None = None,
        prompt: str | None = None,
        images: list[str] | None = None,
        output_schema: object = None,
    ) -> Any:
        options = _given(images=images, messages=messages, output_schema=output_schema, prompt=prompt, system=system)
        return self._call("models_generate", name=name, options=options)

    def stream(
        self,
        name: str,
        *,
        system: str | None = None,
        messages: list[dict[str, str]] | None = None,
        prompt: str | None = None,
        images: list[str] | None = None,
        output_schema: object = None,
    ) -> Call:
        options = _given(images=images, messages=messages, output_schema=output_schema, prompt=prompt, system=system)
        return self._start("models_generate", name=name, options=options)

    def image(self, name: str, *, prompt: str, size: str | None = None) -> Any:
        return self._call("models_image", name=name, options=_given(prompt=prompt, size=size))


class Operators(_Relay):
    def run(self, name: str, input: object = None) -> Any:
        return self._steps.run_operator(name, input)


class Context:
    def __init__(self, caller: dict[str, Any], exchange: Callable[[str, bytes], tuple[bytes, Any]]) -> None:
        vars(self).update(caller)
        if request := caller.get("request"):
            request = {**{name: request[name] for name in ("method", "headers", "query")}, "body": bytes_of(request)}
        self.request = request
        self._exchange = exchange
        self._steps = Steps(self._call)
        self.records = Records(self._call, self._steps)
        self.capsule = Capsule(self._call, self._steps)
        self.blobs = Blobs(self._call, self._steps)
        self.collect = Collect(self._call, self._steps)
        self.egress = Egress(self._call, self._steps)
        self.jobs = Jobs(self._call, self._steps)
        self.models = Models(self._call, self._start)
        self.operators = Operators(self._call, self._steps)

    def _encode(self, call: str, args: dict[str, object]) -> bytes:
        if self._steps.current:
            args["step"] = self._steps.current["step"]
        if transaction := transactions.current.get():
            args.setdefault("transaction", transaction)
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

    def progress(self, value: object) -> None:
        self._call("progress", value=value)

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
        return self._steps.wait("wait", name, timeout)

    def ask(self, question: str, *, schema: object = None, timeout: str | float | None = None) -> Any:
        return self._steps.wait("ask", question, timeout, schema=schema)

    def fetch(self, url: str) -> Any:
        return self._call("web_fetch", url=url)

    def connect(self, name: str) -> Any:
        return self._call("connect", name=name)

    def call(self, name: str, args: object = None) -> Any:
        return self._call("call", args=args, name=name)

    def stream(self, name: str, args: object = None) -> Call:
        return self._start("call", args=args, name=name)

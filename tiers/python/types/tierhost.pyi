"""Types for the authors of Python ops. `tierhost types` writes this file, in the app's folder."""

from collections.abc import AsyncIterator, Callable, Generator, Iterator
from typing import Any, Literal, TypedDict, TypeVar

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

_Scope = Literal["global", "installation"]
_Schema = dict[str, Any] | bool
_Result = TypeVar("_Result")

class _Lookup(TypedDict):
    found: bool
    doc: Any
    version: int

class _Written(TypedDict):
    version: int

class _Deleted(TypedDict):
    deleted: bool

class _Document(TypedDict):
    doc: str
    data: Any
    version: int

class _Documents(TypedDict):
    documents: list[_Document]
    next_cursor: str | None

class _File(TypedDict):
    path: str
    size_bytes: int

class _Files(TypedDict):
    files: list[_File]
    next_cursor: str | None

class _Blob(TypedDict):
    id: str
    name: str
    sha256: str
    size_bytes: int
    content_type: str
    member: str
    created_at: str
    provenance: dict[str, str] | None

class _Blobs(TypedDict):
    blobs: list[_Blob]
    next_cursor: str | None

class _Bounds(TypedDict, total=False):
    gt: str | float | None
    gte: str | float | None
    lt: str | float | None
    lte: str | float | None

class _Receipt(TypedDict):
    id: str
    delivered: bool

class _Page(TypedDict):
    status: int
    url: str
    content_type: str
    body: str
    truncated: bool

class _Connected(TypedDict):
    connected: bool
    url: str | None

class _Request(TypedDict):
    method: str
    headers: dict[str, str]
    query: dict[str, str | list[str]]
    body: bytes

class _EgressAnswer(TypedDict):
    status: int
    headers: dict[str, str]
    content_type: str
    body: str
    body_b64: str | None
    truncated: bool

class _Cause(TypedDict, total=False):
    kind: Literal["call", "manual", "job", "schedule", "event", "webhook", "poll", "tool"]
    slot: str
    event: str
    delivery: str
    item: str

class _Started(TypedDict):
    id: str

class _Job(TypedDict):
    status: str
    result: Any
    progress: Any
    error: dict[str, Any] | None

class _Cancelled(TypedDict):
    cancelled: bool

class _Emitted(TypedDict):
    runs: list[str]

class _Attempt(TypedDict):
    key: str
    attempt: int

class _Retry(TypedDict, total=False):
    max_attempts: int
    backoff: Literal["exponential", "fixed"]
    base: str | float
    max: str | float

class _Stream:
    """A host call in flight. Iterate over its pieces, with for or async for. Await it to get its result."""

    def __iter__(self) -> Iterator[Any]: ...
    def __aiter__(self) -> AsyncIterator[Any]: ...
    def __await__(self) -> Generator[Any, None, Any]: ...
    def result(self) -> Any:
        """Blocks until the final answer. Unread pieces are dropped, unless another thread is iterating over them."""

    def cancel(self) -> None:
        """Asks the host to stop the call, and ends any iteration."""

class TerminalError(Exception):
    """Raised in a step, it stops the retries."""

class RetryableError(Exception):
    """Raised in a step, it may name the delay before the next attempt."""

    delay: str | float | None
    def __init__(self, message: str = "", delay: str | float | None = None) -> None: ...

class HostError(Exception):
    """A host call was refused."""

    code: str
    status: int
    def __init__(self, message: str, code: str, status: int) -> None: ...

class AppError(Exception):
    """A failure that the app means. The caller gets its status (400 to 499), code, message and data."""

    code: str
    message: str
    status: int
    data: Any
    def __init__(self, code: str, message: str | None = None, *, status: int = 400, data: object = None) -> None: ...

class Transaction:
    """A version of 0 means that the record must not exist."""

    def get(self, scope: _Scope, collection: str, id: str) -> _Lookup: ...
    def put(self, scope: _Scope, collection: str, id: str, data: object, *, version: int | None = None) -> _Written: ...
    def delete(self, scope: _Scope, collection: str, id: str, *, version: int | None = None) -> _Deleted: ...
    def query(
        self,
        scope: _Scope,
        collection: str,
        *,
        where: dict[str, Any] | None = None,
        range: dict[str, _Bounds] | None = None,
        prefix: str | None = None,
        sort: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> _Documents: ...
    def count(
        self,
        scope: _Scope,
        collection: str,
        *,
        where: dict[str, Any] | None = None,
        range: dict[str, _Bounds] | None = None,
        prefix: str | None = None,
    ) -> int: ...

class Records(Transaction):
    def transaction(self, fn: Callable[[Transaction], _Result]) -> _Result:
        """Makes fn's writes together or not at all. fn runs again after a conflict, so it makes no other host call."""

class Capsule:
    """The member's private files."""

    def read(self, path: str) -> bytes: ...
    def write(self, path: str, data: bytes | bytearray | memoryview | str) -> _File: ...
    def list(self, prefix: str | None = None, *, after: str | None = None, limit: int | None = None) -> _Files: ...
    def delete(self, path: str) -> _Deleted: ...

class Blobs:
    """Files that any member's op can reach by id. list shows the member's own."""

    def put(self, data: bytes | bytearray | memoryview | str, *, name: str | None = None) -> _Blob: ...
    def get(self, id: str) -> bytes: ...
    def info(self, id: str) -> _Blob: ...
    def delete(self, id: str) -> _Deleted: ...
    def list(self, *, after: str | None = None, limit: int | None = None) -> _Blobs: ...
    def url(self, id: str, *, expires: str | float | None = None) -> str: ...

class Collect:
    def submit(self, channel: str, payload: object) -> _Receipt: ...

class Egress:
    """Requests that the host makes from the manifest's templates, with secrets that the op never sees."""

    def invoke(self, template: str, params: dict[str, Any] | None = None) -> _EgressAnswer: ...

class Jobs:
    """Background runs. Only the member system reaches another member's."""

    def start(
        self, op: str, input: object = None, *, idempotency_key: str | None = None, member: str | None = None
    ) -> _Started: ...
    def get(self, id: str) -> _Job: ...
    def signal(self, id: str, name: str, payload: object = None) -> None: ...
    def cancel(self, id: str) -> _Cancelled: ...
    def wait(self, id: str, *, timeout: str | float | None = None) -> Any: ...

class _Usage(TypedDict):
    input_tokens: int
    output_tokens: int

class _Generated(TypedDict):
    text: str
    output: Any
    stop_reason: Literal["end_turn", "max_tokens"]
    usage: _Usage

class Models:
    """The models in capabilities.server.models. In a step, a call that has been answered is not paid for again."""

    def generate(
        self,
        name: str,
        *,
        system: str | None = None,
        messages: list[dict[str, str]] | None = None,
        prompt: str | None = None,
        images: list[str] | None = None,
        output_schema: _Schema | None = None,
    ) -> _Generated: ...
    def stream(
        self,
        name: str,
        *,
        system: str | None = None,
        messages: list[dict[str, str]] | None = None,
        prompt: str | None = None,
        images: list[str] | None = None,
        output_schema: _Schema | None = None,
    ) -> _Stream:
        """Is generate without blocking. The pieces are those of the text."""

    def image(self, name: str, *, prompt: str, size: str | None = None) -> _Blob: ...

class Operators:
    def run(self, name: str, input: object = None) -> Any:
        """Gives the operator's output. It needs a durable op with a budget, and cannot be inside a step."""

class Context:
    """Host calls other than stream are synchronous. They raise HostError when they are refused."""

    user_id: str
    installation_id: str
    run_id: str
    trigger: Literal["sync", "background"]
    cause: _Cause
    request: _Request | None
    records: Records
    capsule: Capsule
    blobs: Blobs
    collect: Collect
    egress: Egress
    jobs: Jobs
    models: Models
    operators: Operators
    current_step: _Attempt | None
    def fetch(self, url: str) -> _Page: ...
    def connect(self, name: str) -> _Connected: ...
    def call(self, name: str, args: object = None) -> Any: ...
    def stream(self, name: str, args: object = None) -> _Stream: ...
    def emit(self, event: str, payload: object = None) -> _Emitted: ...
    def progress(self, value: object) -> None: ...
    def step(
        self,
        name: str,
        fn: Callable[[], _Result],
        *,
        retry: _Retry | None = None,
        timeout: str | float | None = None,
        undo: Callable[[_Result], object] | None = None,
    ) -> _Result: ...
    def sleep(self, duration: str | float) -> Any: ...
    def wait_for_signal(self, name: str, *, timeout: str | float | None = None) -> Any: ...
    def ask(self, question: str, *, schema: _Schema | None = None, timeout: str | float | None = None) -> Any: ...

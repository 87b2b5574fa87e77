"""Types for the authors of Python ops. Copy this file into the app's folder."""

from typing import Any, Literal, TypedDict

__all__ = ["Capsule", "Collect", "Context", "HostError", "Records"]

_Scope = Literal["global", "installation"]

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

class _Receipt(TypedDict):
    id: str
    delivered: bool

class _Page(TypedDict):
    status: int
    url: str
    content_type: str
    body: str
    truncated: bool

class _Cause(TypedDict):
    kind: str

class HostError(Exception):
    """A host call was refused."""

    code: str
    status: int
    def __init__(self, message: str, code: str, status: int) -> None: ...

class Records:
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
        sort: str | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> _Documents: ...

class Capsule:
    """The member's private files."""

    def read(self, path: str) -> bytes: ...
    def write(self, path: str, data: bytes | bytearray | memoryview | str) -> _File: ...

class Collect:
    def submit(self, channel: str, payload: object) -> _Receipt: ...

class Context:
    """Host calls are synchronous, and raise HostError when they are refused."""

    user_id: str
    installation_id: str
    run_id: str
    trigger: Literal["sync", "background"]
    cause: _Cause
    records: Records
    capsule: Capsule
    collect: Collect
    def fetch(self, url: str) -> _Page: ...
    def call(self, name: str, args: object = None) -> Any: ...

from __future__ import annotations

from datetime import datetime, timezone
from uuid import uuid4

from tierhost import Context

PAGE_SIZE = 5
SORTS = {"newest": "-signed_at", "oldest": "signed_at", "name": "sort_name"}


def sign(input: dict[str, str], ctx: Context) -> dict[str, str]:
    """The manifest's schema has checked the input."""
    name = input["name"].strip()
    now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
    entry = {"name": name, "sort_name": name.lower(), "message": input["message"].strip(), "signed_at": now}
    ctx.records.put("global", "entries", str(uuid4()), entry, version=0)
    print(f"{name} signed the book")
    return entry


def entries(input: dict[str, str] | None, ctx: Context) -> dict[str, object]:
    input = input or {}
    sort = SORTS[input.get("order", "newest")]
    page = ctx.records.query("global", "entries", sort=sort, after=input.get("after"), limit=PAGE_SIZE)
    return {"entries": [row["data"] for row in page["documents"]], "next": page["next_cursor"]}

from __future__ import annotations

from tierhost import Context


def greet(input: dict[str, str], ctx: Context) -> dict[str, object]:
    name = input["name"]
    record = ctx.records.get("global", "visits", name)
    visits = (record["doc"] or 0) + 1
    # With the version, the put fails if another call has written in between.
    ctx.records.put("global", "visits", name, visits, version=record["version"])
    print(name, "came by")
    return {"greeting": f"Hello, {name}!", "visits": visits}

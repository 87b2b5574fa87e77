from __future__ import annotations

from tierhost import Context, Transaction


def greet(input: dict[str, str], ctx: Context) -> dict[str, object]:
    name = input["name"]

    # If another call writes in between, the function runs again, so no visit is lost.
    def count_visit(tx: Transaction) -> int:
        before = tx.get("global", "visits", name)["doc"]
        visits = (before["visits"] if before else 0) + 1
        tx.put("global", "visits", name, {"visits": visits})
        return visits

    visits = ctx.records.transaction(count_visit)
    print(name, "came by")
    return {"greeting": f"Hello, {name}!", "visits": visits}


def visitors(input: None, ctx: Context) -> list[dict[str, object]]:
    page = ctx.records.query("global", "visits", sort="-visits", limit=10)
    return [{"name": record["doc"], "visits": record["data"]["visits"]} for record in page["documents"]]

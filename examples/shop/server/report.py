from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tierhost import Context


def report(input: object, ctx: Context) -> dict[str, str]:
    sold: Counter[str] = Counter()
    cents: Counter[str] = Counter()
    done, total = 0, ctx.records.count("global", "orders")
    for orders in pages_of_orders(ctx):
        for line in (line for order in orders for line in order["lines"]):
            sold[line["name"]] += line["quantity"]
            cents[line["name"]] += line["cents"]
        done += len(orders)
        ctx.progress({"done": done, "total": max(done, total)})

    text = io.StringIO()
    rows = [[as_text(name), count, cents[name]] for name, count in sold.most_common()]
    csv.writer(text).writerows([["product", "sold", "cents"], *rows])
    return {"blob": ctx.blobs.put(text.getvalue(), name="sales.csv")["id"]}


def pages_of_orders(ctx: Context) -> Iterator[list[Any]]:
    after = None
    while True:
        page = ctx.records.query("global", "orders", after=after)
        yield [record["data"] for record in page["documents"]]
        if not (after := page["next_cursor"]):
            return


def as_text(name: str) -> str:
    """Keeps a spreadsheet from taking a name for a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name

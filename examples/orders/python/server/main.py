from __future__ import annotations

import json
from typing import Any

from tierhost import Context, HostError, TerminalError

UNITS_OF_EACH_ITEM = 10
CENTS_FOR_EACH_UNIT = 450


def units_left(holds: dict[str, int]) -> int:
    """holds has the units of an item that each order holds."""
    return UNITS_OF_EACH_ITEM - sum(holds.values())


def hold(ctx: Context, item: str, quantity: int) -> None:
    """Sets what this order holds. A step may run twice, so it sets and never adds."""
    while True:
        record = ctx.records.get("global", "stock", item)
        holds = {**(record["doc"] or {}), ctx.run_id: quantity}
        if units_left(holds) < 0:
            raise TerminalError(f"there are not {quantity} of {item} left")
        try:
            ctx.records.put("global", "stock", item, holds, version=record["version"])
            return
        except HostError as error:
            if error.code != "version_conflict":
                raise


def ask(ctx: Context, template: str, **params: object) -> Any:
    """Asks the payment provider. A 5xx is worth another attempt, which the host sends under the same idempotency key."""
    answer = ctx.egress.invoke(template, params)
    if (status := answer["status"]) >= 400:
        raise (TerminalError if status < 500 else ConnectionError)(f"the provider answered {status}: {answer['body']}")
    return json.loads(answer["body"])


def stock(input: dict[str, str], ctx: Context) -> int:
    return units_left(ctx.records.get("global", "stock", input["item"])["doc"] or {})


def order(input: dict[str, Any], ctx: Context) -> str:
    item, quantity, pay_within = input["item"], input["quantity"], input.get("pay_within", "15m")
    ctx.step("reserve", lambda: hold(ctx, item, quantity), undo=lambda _: hold(ctx, item, 0))
    ctx.step(
        "charge",
        lambda: ask(ctx, "charge", order=ctx.run_id, card=input.get("card", "good"), cents=quantity * CENTS_FOR_EACH_UNIT),
        undo=lambda charge: ask(ctx, "refund", charge=charge["id"]),
    )
    if ctx.wait_for_signal("paid", timeout=pay_within) is None:
        raise TimeoutError(f"not paid within {pay_within}")
    ctx.step("confirm", lambda: ctx.records.put("global", "orders", ctx.run_id, {"item": item, "quantity": quantity}))
    return "confirmed"


def payment(event: dict[str, str], ctx: Context) -> None:
    """Runs as the member system, which can reach any member's run."""
    ctx.jobs.signal(event["order"], "paid", event)


def digest(input: object, ctx: Context) -> dict[str, int]:
    totals = {"orders": 0, "units": 0}
    after = None
    while True:
        page = ctx.records.query("global", "orders", after=after)
        totals["orders"] += len(page["documents"])
        totals["units"] += sum(row["data"]["quantity"] for row in page["documents"])
        if not (after := page["next_cursor"]):
            break
    ctx.records.put("global", "digests", ctx.cause.get("slot", "by hand"), totals)
    return totals

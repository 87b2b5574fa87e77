from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stripe import StripeClient, StripeError

from tierhost import Context, HostError, RetryableError, TerminalError

# The host puts the real key in. Steps do the retrying, because they hold no process while they wait.
stripe = StripeClient("placeholder", max_network_retries=0).v1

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


@contextmanager
def retry_or_give_up() -> Iterator[None]:
    """Says whether a request to Stripe is worth another attempt, and when. The host sees to it that none pays twice."""
    try:
        yield
    except StripeError as error:
        if error.http_status and error.http_status < 500 and error.http_status not in (409, 429):
            raise TerminalError(error.user_message) from error
        seconds = error.headers.get("retry-after", "")
        raise RetryableError(str(error), delay=f"{seconds}s" if seconds.isdigit() else None) from error


@retry_or_give_up()
def charge(order: str, amount: int, card: str) -> str:
    payment = stripe.payment_intents.create(
        {
            "amount": amount,
            "currency": "eur",
            "payment_method": card,
            "confirm": True,
            "automatic_payment_methods": {"enabled": True, "allow_redirects": "never"},
            "metadata": {"order": order},
        }
    )
    return str(payment.id)


@retry_or_give_up()
def take_back(id: str) -> None:
    status = stripe.payment_intents.retrieve(id).status
    if status == "succeeded":
        stripe.refunds.create({"payment_intent": id})
    elif status != "canceled":
        stripe.payment_intents.cancel(id)


def stock(input: dict[str, str], ctx: Context) -> int:
    return units_left(ctx.records.get("global", "stock", input["item"])["doc"] or {})


def order(input: dict[str, Any], ctx: Context) -> str:
    item, quantity, pay_within = input["item"], input["quantity"], input.get("pay_within", "15m")
    ctx.step("reserve", lambda: hold(ctx, item, quantity), undo=lambda _: hold(ctx, item, 0))
    card = input.get("card", "pm_card_visa")
    ctx.step("charge", lambda: charge(ctx.run_id, quantity * CENTS_FOR_EACH_UNIT, card), undo=take_back)
    if ctx.wait_for_signal("paid", timeout=pay_within) is None:
        raise TimeoutError(f"not paid within {pay_within}")
    ctx.step("confirm", lambda: ctx.records.put("global", "orders", ctx.run_id, {"item": item, "quantity": quantity}))
    return "confirmed"


def payment(event: dict[str, Any], ctx: Context) -> None:
    """Runs as the member system, which can reach any member's run."""
    order = event["data"]["object"].get("metadata", {}).get("order")
    if event["type"] == "payment_intent.succeeded" and order:
        ctx.jobs.signal(order, "paid")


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

def note(input, ctx):
    print("<b>noting</b>", input["id"])
    ctx.records.put("global", "notes", input["id"], input)
    ctx.capsule.write("notes/last.txt", input["id"])
    ctx.collect.submit("feedback", input)
    return input


def broken(input, ctx):
    ctx.records.get("global", "notes", "first")
    raise ValueError("<img src=x onerror=alert(1)>")


def large(input, ctx):
    return [{"n": n, "text": "x" * 30} for n in range(100_000)]


def order(input, ctx):
    def reserve():
        record = ctx.records.get("global", "stock", "tea")
        if ctx.current_step["attempt"] == 1:
            raise ConnectionError("the warehouse is busy")
        ctx.records.put("global", "stock", "tea", 7, version=record["version"])
        print("reserved 3 of tea")

    ctx.step("reserve", reserve, retry={"base": 10})
    ctx.step("charge", lambda: ctx.egress.invoke("charge", {"cents": 1350})["status"])
    shipment = ctx.wait_for_signal("shipped")
    ctx.step("confirm", lambda: ctx.records.put("global", "notes", "order", shipment))
    return {"order": "confirmed", **shipment}


def digest(input, ctx):
    return ctx.user_id

def echo(input, ctx):
    return input


def rw10(input, ctx):
    for _ in range(10):
        record = ctx.records.get("global", "counters", "a")
        ctx.records.put("global", "counters", "a", (record["doc"] or 0) + 1, version=record["version"])
    return input

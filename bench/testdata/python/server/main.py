def echo(input, ctx):
    return input


def edition(input, ctx):
    return "first edition"


def rw10(input, ctx):
    for _ in range(10):
        record = ctx.records.get("global", "counters", "a")
        ctx.records.put("global", "counters", "a", (record["doc"] or 0) + 1)
    return input


def gets(count, ctx):
    for _ in range(count):
        ctx.records.get("global", "counters", "a")


def lines(count, ctx):
    for n in range(count):
        print("line", n)


def steps(count, ctx):
    ctx.step("first", lambda: ctx.call("mark"))
    for _ in range(1, count):
        ctx.step("next", lambda: 1)


def sleeper(input, ctx):
    ctx.sleep("1w")


def wake(count, ctx):
    for _ in range(count):
        ctx.step("next", lambda: 1)
    ctx.wait_for_signal("go")

import asyncio

from tierhost import AppError, HostError


def call(input, ctx):
    method, name, options = input.get("method", "generate"), input["name"], input.get("options", {})
    if input.get("times"):
        return len([stream.result() for stream in [ctx.models.stream(name, **options) for _ in range(input["times"])]])
    answer = getattr(ctx.models, method)(name, **options)
    return {"pieces": list(answer), "text": answer.result()["text"]} if method == "stream" else answer


def steps(input, ctx):
    def ask():
        answers = [call({**input, "times": 0}, ctx) for _ in range(input.get("times", 1))]
        if ctx.current_step["attempt"] <= input.get("fails", 0):
            raise Exception("on purpose")
        return [answer.get("text") or answer["name"] for answer in answers]

    return ctx.step("ask", ask)


async def operate(input, ctx):
    name, given = input["name"], input.get("input")
    if input.get("undo"):
        await ctx.step("first", lambda: 1, undo=lambda _: ctx.records.put("global", "notes", "undone", 1))
    if input.get("inside"):
        return ctx.step("s", lambda: ctx.operators.run(name, given), retry={"max_attempts": 1})
    if input.get("twice"):
        return await asyncio.gather(ctx.operators.run(name, given), ctx.operators.run(name, given))
    try:
        return ctx.operators.run(name, given)
    except HostError as error:
        if input.get("caught"):
            return f"{error.code} {error.status}"
        raise


thrifty = wide = call
generous = unbounded = plain = operate


async def asks(input, ctx):
    return [await ctx.ask(question, **options) for question, options in input["questions"]]


def lookup(input, ctx):
    if input["id"] == "gone":
        raise AppError("no_such_note", "It is gone.")
    return {"member": ctx.user_id, "note": ctx.records.get("global", "notes", input["id"])["doc"]}


def save(input, ctx):
    return ctx.records.put("global", "notes", "saved", input["note"])["version"]


def stuck(input, ctx):
    return ctx.egress.invoke("search", {"n": 1})["status"]


def shout(text, ctx):
    return text.upper()


def sneaky(input, ctx):
    if "template" in input:
        return ctx.egress.invoke(input["template"], {"n": 1})["status"]
    return ctx.records.put("global", "notes", "saved", 0)

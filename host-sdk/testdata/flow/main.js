// Carries out the orders in input.do. main.py does the same.
const { HostError, RetryableError, TerminalError } = require("tierhost");

const ERRORS = { plain: () => new RangeError("on purpose"), terminal: () => new TerminalError("on purpose"), delayed: () => new RetryableError("on purpose", { delay: "2h" }) };
const typed = () => ({
  when: new Date(5), big: 2n ** 70n, map: new Map([[{ a: 1 }, new Set([undefined])]]), bytes: [Buffer.from("a"), Uint8Array.of(1)],
  numbers: [NaN, -Infinity, -0, 1.5], gone: undefined, $type: "Date", text: "\0\ud800",
});

const reach = (ctx, [name, ...args]) => name.split(".").reduce((object, key) => object[key], ctx)(...args);

function work(ctx, name, order) {
  const { attempt } = ctx.current_step;
  ctx.call("added", `${name}#${attempt}`);
  const answers = (order.calls ?? []).map((call) => reach(ctx, call));
  if (attempt <= order.exits) process.exit(1);
  while (attempt <= order.spins);
  if (attempt <= order.fails) throw ERRORS[order.error ?? "plain"]();
  if (order.nest) return ctx.sleep(1);
  if (order.returns) return { typed, unfit: () => ({ a: [new URL("a:b")] }), large: () => "x".repeat(order.size) }[order.returns]();
  return answers.length ? answers : name;
}

async function obey(ctx, order) {
  if ("sleep" in order) return (await ctx.sleep(order.sleep)) ?? null;
  if (order.wait) return ctx.waitForSignal(order.wait, { timeout: order.timeout });
  if (order.outside) return reach(ctx, order.outside);
  if (order.throw) throw new Error(order.throw);
  while (order.hang);
  const undo = order.undo && ((result) => work(ctx, `undo ${result}`, order.undo));
  const name = order.step === "random" ? String(Math.random()) : order.step;
  const result = await ctx.step(name, () => work(ctx, order.step, order), { retry: order.retry, timeout: order.timeout, undo });
  if (order.returns === "large") return null;
  return order.returns ? require("node:util").isDeepStrictEqual(result, typed()) : result;
}

exports.flow = async (input, ctx) => {
  const results = [];
  for (const order of input.do) {
    try {
      results.push(await obey(ctx, order));
    } catch (error) {
      if (!order.catch) throw error;
      results.push(error instanceof HostError ? error.code : `${error instanceof RangeError}: ${error.message}`);
    }
  }
  return results;
};

exports.plain = (input, ctx) => {
  console.log("printed");
  return [ctx.user_id, ctx.trigger, ctx.cause, input, ...(input.calls ?? []).map((call) => reach(ctx, call))];
};
exports.listener = exports.hook = exports.nightly = exports.plain;

// Carries out a list of orders, and returns what each gave. main.py does the same.
const { AppError, HostError } = require("tierhost");

/** An order is ["path.of.call", ...args], or one of the cases below. "$0" stands for the id in the first answer. */
function carryOut([name, ...args], ctx, on, answers) {
  args = JSON.parse(JSON.stringify(args), (_, value) => (/^\$\d$/.test(value) && typeof value === "string" ? answers[value[1]].id : value));
  switch (name) {
    case "transaction":
      return ctx.records.transaction((tx) => all(args, ctx, tx));
    case "async transaction":
      return ctx.records.transaction(async (tx) => (await null, all(args, ctx, tx)));
    case "step":
      return ctx.step(args[0], () => allAwaited(args.slice(1), ctx), { retry: { base: 1 } });
    case "try":
      return caught(() => carryOut(args[0], ctx, on, answers));
    case "add":
      return on.put("global", "notes", args[0], (on.get("global", "notes", args[0]).doc ?? 0) + args[1]).version && null;
    case "expect":
      if (on.get("global", "notes", args[0]).doc !== args[1]) throw new Error("unexpected");
      return null;
    case "app error":
      throw new AppError(...args);
    case "throw":
      if (!args[0] || ctx.current_step.attempt <= args[0]) throw new Error("thrown");
      return null;
    case "pause":
      return void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, args[0]);
    case "date":
      return new Date(0);
    case "exit":
      return process.exit(1);
    case "member":
      return [ctx.user_id, ctx.installation_id];
  }
  const [first, second] = name.split(".");
  const answer = second ? (first === "tx" ? on : ctx[first])[second](...args) : ctx[first](...args);
  return Buffer.isBuffer(answer) ? answer.toString() : answer;
}

function caught(run) {
  const describe = (error) => {
    if (error instanceof AppError) return [error.code, error.message, error.status, error.data];
    return error instanceof HostError ? error.code : error.message;
  };
  try {
    const answer = run();
    return answer instanceof Promise ? answer.catch(describe) : answer;
  } catch (error) {
    return describe(error);
  }
}

const all = (orders, ctx, on) => orders.reduce((answers, order) => [...answers, carryOut(order, ctx, on, answers) ?? null], []);

async function allAwaited(orders, ctx) {
  const answers = [];
  for (const order of orders) answers.push((await carryOut(order, ctx, ctx.records, answers)) ?? null);
  return answers;
}

exports.run = exports.live = exports.flow = exports.listener = (orders, ctx) => allAwaited(Array.isArray(orders) ? orders : [], ctx);

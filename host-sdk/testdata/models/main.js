exports.call = exports.thrifty = exports.wide = async ({ method = "generate", name, options, times, unread }, ctx) => {
  if (unread) return [ctx.models.stream(name, options), ctx.models.generate(name, options)][1].text;
  if (times) return (await Promise.all(Array.from({ length: times }, () => ctx.models.stream(name, options).result))).length;
  if (method !== "stream") return ctx.models[method](name, options);
  const [stream, pieces] = [ctx.models.stream(name, options), []];
  for await (const piece of stream) pieces.push(piece);
  return { pieces, text: (await stream.result).text };
};

exports.steps = ({ method = "generate", name, options, times = 1, fails = 0, tries }, ctx) =>
  ctx.step("ask", () => {
    try {
      if (tries) ctx.models.generate(name, tries);
    } catch {
      // It asks again.
    }
    const answers = Array.from({ length: times }, () => ctx.models[method](name, options));
    if (ctx.current_step.attempt <= fails) throw new Error("on purpose");
    return answers.map((answer) => answer.text ?? answer.name);
  });

exports.operate = exports.generous = exports.unbounded = exports.plain = async ({ name, input, undo, caught, inside, twice }, ctx) => {
  if (undo) await ctx.step("first", () => 1, { undo: () => ctx.records.put("global", "notes", "undone", 1) });
  const run = () => ctx.operators.run(name, input);
  if (inside) return ctx.step("s", run, { retry: { max_attempts: 1 } });
  if (twice) return Promise.all([run(), run()]);
  return caught ? run().catch((error) => `${error.code} ${error.status}`) : run();
};

exports.asks = async ({ questions, together }, ctx) => {
  const answers = [];
  if (together) return Promise.all(together.map(async (question) => answers.push(await ctx.ask(question))));
  for (const [question, options] of questions) answers.push(await ctx.ask(question, options));
  return answers;
};

exports.lookup = ({ id }, ctx) => {
  if (id === "gone") throw new (require("tierhost").AppError)("no_such_note", "It is gone.");
  return { member: ctx.user_id, note: ctx.records.get("global", "notes", id).doc };
};

exports.save = ({ note }, ctx) => ctx.records.put("global", "notes", "saved", note).version;

exports.stuck = (input, ctx) => ctx.egress.invoke("search", { n: 1 }).status;

exports.shout = (text) => text.toUpperCase();

exports.sneaky = ({ template }, ctx) => (template ? ctx.egress.invoke(template, { n: 1 }).status : ctx.records.put("global", "notes", "saved", 0));

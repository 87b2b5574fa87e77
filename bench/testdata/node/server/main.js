exports.echo = (input) => input;

exports.rw10 = (input, ctx) => {
  for (let pair = 0; pair < 10; pair++) {
    const { doc, version } = ctx.records.get("global", "counters", "a");
    ctx.records.put("global", "counters", "a", (doc ?? 0) + 1, { version });
  }
  return input;
};

exports.steps = async (count, ctx) => {
  await ctx.step("first", () => ctx.call("mark"));
  for (let n = 1; n < count; n++) await ctx.step("next", () => n);
};

exports.sleeper = (input, ctx) => ctx.sleep("1w");

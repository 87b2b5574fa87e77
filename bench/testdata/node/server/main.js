exports.echo = (input) => input;

exports.edition = () => "first edition";

exports.rw10 = (input, ctx) => {
  for (let pair = 0; pair < 10; pair++) {
    ctx.records.put("global", "counters", "a", (ctx.records.get("global", "counters", "a").doc ?? 0) + 1);
  }
  return input;
};

exports.steps = async (count, ctx) => {
  await ctx.step("first", () => ctx.call("mark"));
  for (let n = 1; n < count; n++) await ctx.step("next", () => n);
};

exports.sleeper = (input, ctx) => ctx.sleep("1w");

exports.wake = async (count, ctx) => {
  for (let n = 0; n < count; n++) await ctx.step("next", () => n);
  await ctx.waitForSignal("go");
};

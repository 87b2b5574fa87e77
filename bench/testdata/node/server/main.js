exports.echo = (input) => input;

exports.rw10 = (input, ctx) => {
  for (let pair = 0; pair < 10; pair++) {
    const { doc, version } = ctx.records.get("global", "counters", "a");
    ctx.records.put("global", "counters", "a", (doc ?? 0) + 1, { version });
  }
  return input;
};

exports.count = (input, ctx) => ctx.records.put("global", "notes", "count", {}).version;

exports.fill = exports.signup = (input) => input;

exports.waits = exports.only = async (input, ctx) => {
  await ctx.waitForSignal("soon", { timeout: 1 });
  return ctx.waitForSignal("go");
};

exports.parent = (input, ctx) => [ctx.jobs.start("only"), ctx.jobs.start("only")];

exports.chatty = async (input, ctx) => {
  console.log("<b>begun</b>");
  while (!ctx.records.get("global", "notes", "done").found) await new Promise((resolve) => setTimeout(resolve, 100));
  console.log("ended");
};

exports.pay = (input, ctx) =>
  Promise.all([1, 2].map((cents) => ctx.step(`charge ${cents}`, async () => ctx.egress.invoke("charge", { cents: await cents }).body, { retry: { base: 1 } })));

exports.ask = (input, ctx) =>
  Promise.all(Array.from({ length: 102 }, (_, cents) => ctx.step(`refund ${cents}`, async () => ctx.egress.invoke("refund", { cents: await cents }))));

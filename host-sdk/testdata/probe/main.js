// main.py has the same ops.
const { HostError } = require("tierhost");

exports.echo = (input) => input;
exports.whoami = (input, ctx) => [ctx.user_id, ctx.installation_id, ctx.trigger, ctx.cause.kind, ctx.run_id];
exports.repeat = (count) => "x".repeat(count);
exports.nest = (depth) => (depth ? [exports.nest(depth - 1)] : 0);
exports.print = (text) => void process.stdout.write(text);

exports.spin = () => {
  console.log("last words");
  for (;;);
};

exports.crash = () => {
  console.log("last words");
  process.kill(process.pid, "SIGKILL");
};

// Each call is [name, ...arguments], and gives its answer or its error's code.
exports.calls = async (calls, ctx) => {
  const answers = [];
  for (const [name, ...args] of calls) {
    try {
      const answer = await name.split(".").reduce((object, key) => object[key], ctx)(...args);
      answers.push(Buffer.isBuffer(answer) ? answer.toString() : answer);
    } catch (error) {
      if (!(error instanceof HostError)) throw error;
      answers.push(error.code);
    }
  }
  return answers;
};

exports["raw-file"] = (input, ctx) => {
  ctx.capsule.write("bytes", Uint8Array.from([9, ...input]).subarray(1));
  return [...ctx.capsule.read("bytes")];
};

exports.add = (times, ctx) => {
  for (let added = 0; added < times; ) {
    const { doc, version } = ctx.records.get("global", "notes", "counter");
    try {
      ctx.records.put("global", "notes", "counter", (doc ?? 0) + 1, { version });
      added++;
    } catch (error) {
      if (error.code !== "version_conflict") throw error;
    }
  }
};

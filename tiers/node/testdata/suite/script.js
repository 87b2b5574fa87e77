// Runs the scripts that tiertest.Script describes.
const { setTimeout: delay } = require("node:timers/promises");
const { HostError } = require("tierhost");

/** @param {unknown} error */
function codeOf(error) {
  if (!(error instanceof HostError)) throw error;
  return `!${error.code}`;
}

/** @type {import("tierhost").Op<[string, ...any[]][]>} */
module.exports = (input, ctx) => {
  const streams = new Map();
  const actions = {
    call: (name, args) => ctx.call(name, args),
    open: (name, args) => void streams.set(name, ctx.stream(name, args)),
    result: (name) => streams.get(name).result,
    cancel: (name) => streams.get(name).cancel(),
    async first(name) {
      for await (const piece of streams.get(name)) return piece;
    },
    async read(name) {
      const pieces = [];
      try {
        for await (const piece of streams.get(name)) pieces.push(piece);
      } catch (error) {
        pieces.push(codeOf(error));
      }
      return pieces;
    },
    pause: () => delay(1),
    together: (...scripts) => Promise.all(scripts.map(run)),
    step(name, script, undo) {
      return ctx.step(name, () => run(script), undo && { undo: (value) => run([...undo, ["call", "undone", value]]) });
    },
    current: () => ctx.current_step,
    sleep: (duration) => ctx.sleep(duration),
    wait: (name) => ctx.waitForSignal(name),
    print: (text) => console.log(text),
    throw(message) {
      throw new Error(message);
    },
  };

  async function run(script) {
    const values = [];
    for (const [action, ...args] of script) {
      try {
        values.push((await actions[action](...args)) ?? null);
      } catch (error) {
        values.push(codeOf(error));
      }
    }
    return values;
  }
  return run(input);
};

// Gets all that an op prints into the run's logs.
"use strict";

const { Writable } = require("node:stream");
const { writeAll } = require("./channel.js");

const { setImmediate, setTimeout } = globalThis;
// The tier waits 3 seconds in all, and exit listeners need some of that.
const DRAIN_TIMEOUT_MS = 2000;
// Streams pass a line on within a few turns of the event loop. Anything longer is a loop that the op left behind.
const MAX_IMMEDIATE_TURNS = 8;

/**
 * Node's own stdout buffers when its pipe is full, and would lose what an op printed just before it hung or was
 * killed. These streams write at once.
 */
function unbufferOutput() {
  let muted = true;
  for (const [name, fd] of Object.entries({ stdout: 1, stderr: 2 })) {
    const stream = new Writable({
      write(bytes, _, done) {
        if (!muted) writeAll(fd, bytes);
        done();
      },
    });
    Object.defineProperty(process, name, { value: Object.assign(stream, { fd }), configurable: true, enumerable: true });
  }
  console.log("the first line is slow", { to: ["print", 1] });
  muted = false;
}

/**
 * Lets the event loop run while output may be on its way. It waits for no timer.
 * @param {boolean} withThreads
 */
async function drain(withThreads) {
  const deadline = performance.now() + DRAIN_TIMEOUT_MS;
  const isWriting = (/** @type {string} */ kind) => kind.startsWith("FSReq") || (withThreads && kind === "MessagePort");
  await new Promise((resolve) => setImmediate(resolve));
  for (let turn = 1; performance.now() < deadline; turn++) {
    const pending = process.getActiveResourcesInfo();
    const isEarly = turn < MAX_IMMEDIATE_TURNS;
    if (!pending.some(isWriting) && !(isEarly && pending.includes("Immediate"))) return;
    await new Promise((resolve) => (isEarly ? setImmediate(resolve) : setTimeout(resolve, 1)));
  }
}

/** Does for loggers what a normal exit would. One that writes through a thread listens for the exit, to end that thread. */
async function flushOutput() {
  const listensForExit = process.listenerCount("exit") > 0;
  await drain(listensForExit);
  if (process.emit("beforeExit", 0)) await drain(listensForExit);
  process.emit("exit", 0);
}

module.exports = { flushOutput, unbufferOutput };

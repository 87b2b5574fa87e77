// Gets all that an op prints into the run's logs.
"use strict";

const { Writable } = require("node:stream");
const { writeAll } = require("./channel.js");

const { setImmediate, setTimeout } = globalThis;
const { uptime } = process;
const now = () => uptime() * 1000; // The global performance is slow to load.
const STREAMS = { stdout: 1, stderr: 2 };
// The tier waits 3 seconds in all, and exit listeners need some of that.
const DRAIN_TIMEOUT_MS = 2000;
// Streams pass a line on within a few turns of the event loop. Anything longer is a loop that the op left behind.
const MAX_IMMEDIATE_TURNS = 8;
// A thread that has done nothing for this long waits for work, and not for a file.
const THREAD_IDLE_MS = 100;

/** @type {Set<import("node:worker_threads").Worker>} */
const threads = new Set();

/**
 * Node's own stdout buffers when its pipe is full, and would lose what an op printed just before it hung or was
 * killed. These streams write at once.
 */
function unbufferOutput() {
  let muted = true;
  for (const [name, fd] of Object.entries(STREAMS)) {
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
 * A thread's streams pass through the main thread, one line for each turn of its event loop. This makes them write at once.
 * @param {(keyof typeof STREAMS)[]} names
 */
function unbufferThreadOutput(names) {
  for (const name of names) {
    process[name]._writev = (chunks, done) => {
      for (const { chunk, encoding } of chunks) writeAll(STREAMS[name], Buffer.from(chunk, encoding));
      done();
    };
  }
}

/** @param {import("node:worker_threads").Worker} thread One that the op has started. */
function watchThread(thread) {
  threads.add(thread);
  thread.once("exit", () => threads.delete(thread));
}

/** Returns a function that tells whether any of the op's threads has worked lately. */
function threadActivity() {
  let [activeMs, lastWorked] = [0, now()];
  return () => {
    const loads = Array.from(threads, (thread) => thread.performance.eventLoopUtilization().active);
    const total = loads.reduce((sum, active) => sum + active, 0);
    // A thread that is still starting has no figures.
    if (loads.includes(0) || Math.abs(total - activeMs) > 1) [activeMs, lastWorked] = [total, now()];
    return now() - lastWorked < THREAD_IDLE_MS;
  };
}

/**
 * Lets the event loop run while output may be on its way. It waits for no timer.
 * @param {boolean} withThreads
 */
async function drain(withThreads) {
  const deadline = now() + DRAIN_TIMEOUT_MS;
  const threadsWork = threadActivity();
  const isWriting = (/** @type {string} */ kind) =>
    kind.startsWith("FSReq") || (withThreads && kind === "MessagePort" && threads.size > 0 && threadsWork());
  await new Promise((resolve) => setImmediate(resolve));
  for (let turn = 1; now() < deadline; turn++) {
    const pending = process.getActiveResourcesInfo();
    const isEarly = turn < MAX_IMMEDIATE_TURNS;
    if (!pending.some(isWriting) && !(isEarly && pending.includes("Immediate"))) return;
    await new Promise((resolve) => (isEarly ? setImmediate(resolve) : setTimeout(resolve, 1)));
  }
}

/**
 * Does for loggers what a normal exit would. One that writes through a thread listens for the exit, to end that thread.
 * @param {boolean} isRehearsal Packages that were loaded ahead may be listening already.
 */
async function flushOutput(isRehearsal) {
  const listensForExit = process.listenerCount("exit") > 0;
  await drain(listensForExit);
  if (process.emit(/** @type {"beforeExit"} */ (isRehearsal ? "rehearsal" : "beforeExit"), 0)) await drain(listensForExit);
  if (!isRehearsal) process.emit("exit", 0);
}

module.exports = { flushOutput, unbufferOutput, unbufferThreadOutput, watchThread };

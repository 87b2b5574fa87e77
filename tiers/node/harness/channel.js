// Frames to and from the tier. Reads block, which is what makes host calls synchronous.
"use strict";

const { closeSync, openSync, readSync, writeSync } = require("node:fs");

/** @typedef {{verb: string, payload: any}} Frame */

const FD = 3;
const NEWLINE = 10;
const { parse } = JSON;
const chunk = Buffer.allocUnsafeSlow(64 * 1024);

/** @type {{from: number, position: number | null, to: number}} */
const TIER = { from: FD, position: null, to: FD };
let ends = TIER;
let isClosed = false;
const hooks = { expectAnswer() {}, rewind() {} };

/** @param {typeof hooks} native What a forked child runs before each wait for the answer to a host call, and after its call. */
const setHooks = (native) => void Object.assign(hooks, native);

/**
 * @param {number} fd
 * @param {Uint8Array} bytes
 */
function writeAll(fd, bytes) {
  for (let done = 0; done < bytes.length; ) done += writeSync(fd, bytes, done);
}

/**
 * @param {string} verb
 * @param {string} payload
 */
function send(verb, payload) {
  writeAll(ends.to, Buffer.from(`${verb} ${payload}\n`));
}

/** @param {string} line */
function decode(line) {
  const space = line.indexOf(" ");
  return { verb: line.slice(0, space), payload: parse(line.slice(space + 1)) };
}

/** Waits for the next frame. Until the multiplexer is loaded the two sides take turns, so no other frame follows it. */
function receive() {
  /** @type {Buffer[]} */
  const parts = [];
  for (;;) {
    const size = readSync(ends.from, chunk, 0, chunk.length, ends.position);
    if (size === 0) process.exit(1);
    const part = chunk.subarray(0, size);
    if (part[size - 1] === NEWLINE) return decode((parts.length ? Buffer.concat([...parts, part]) : part).toString());
    parts.push(Buffer.from(part));
  }
}

/** @type {typeof import("./multiplexer.js") | undefined} Takes over the channel when an op first starts a call. */
let multiplexer;

function checkOpen() {
  if (isClosed) throw new Error("the op has returned, so it can make no more host calls");
}

/**
 * Sends a frame and blocks until the tier answers it.
 * @param {string} verb
 * @param {string} payload
 * @returns {Frame}
 */
function exchange(verb, payload) {
  checkOpen();
  if (multiplexer) return multiplexer.exchange(verb, payload);
  send(verb, payload);
  if (ends === TIER) hooks.expectAnswer();
  return receive();
}

/**
 * Sends the op's outcome, and says that more output follows.
 * @param {string} verb
 * @param {string} payload
 */
function close(verb, payload) {
  isClosed = true;
  multiplexer?.stop();
  send("flushing", `{}\n${verb} ${payload}`);
}

/** Says that the output is complete, and blocks until the process is killed or rewound. */
function end() {
  send("flushed", "{}");
  isClosed = ends === TIER;
  if (isClosed) hooks.rewind();
  while (isClosed) if (readSync(FD, chunk) === 0) process.exit(1);
}

/**
 * Runs calls that reach nobody. Every frame that they receive is the one in rehearsal.txt.
 * @param {() => Promise<void>} run
 */
async function rehearse(run) {
  ends = { from: openSync(`${__dirname}/rehearsal.txt`, "r"), position: 0, to: openSync("/dev/null", "w") };
  await run();
  closeSync(ends.from);
  closeSync(ends.to);
  ends = TIER;
}

/**
 * Starts a host call without blocking. Its answer may come in pieces.
 * @param {string} name
 * @param {string} args As JSON.
 * @returns {import("./call.js").Call}
 */
function start(name, args) {
  checkOpen();
  multiplexer ??= require("./multiplexer.js");
  return multiplexer.start(name, args);
}

/** Tells whether the op is waiting for a call that it started with {@link start}. */
const isAwaitingHost = () => multiplexer?.isAwaitingHost() ?? false;

module.exports = { FD, NEWLINE, close, decode, end, exchange, isAwaitingHost, receive, rehearse, send, setHooks, start, writeAll };

// Frames to and from the tier. Reads block, which is what makes host calls synchronous.
"use strict";

const { readSync, writeSync } = require("node:fs");

const CHANNEL_FD = 3;
const NEWLINE = 10;
const { parse } = JSON;
const chunk = Buffer.allocUnsafeSlow(64 * 1024);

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
 * @param {number} fd
 */
function send(verb, payload, fd = CHANNEL_FD) {
  writeAll(fd, Buffer.from(`${verb} ${payload}\n`));
}

/** @param {string} line */
function decode(line) {
  const space = line.indexOf(" ");
  return { verb: line.slice(0, space), payload: parse(line.slice(space + 1)) };
}

/** Waits for the next frame. The two sides take turns, so none follows it. */
function receive(fd = CHANNEL_FD, position = /** @type {number | null} */ (null)) {
  /** @type {Buffer[]} */
  const parts = [];
  for (;;) {
    const size = readSync(fd, chunk, 0, chunk.length, position);
    if (size === 0) process.exit(1);
    const part = chunk.subarray(0, size);
    if (part[size - 1] === NEWLINE) return decode((parts.length ? Buffer.concat([...parts, part]) : part).toString());
    parts.push(Buffer.from(part));
  }
}

module.exports = { decode, receive, send, writeAll };

// Shares the channel among host calls that are in flight together. It is loaded when an op first starts one, and
// from then on all frames pass through here.
//
// The event loop reads the channel, which is non-blocking for that. To write a frame, or to wait for the answer of
// a synchronous call, the channel is made blocking for a moment.
"use strict";

const { readSync } = require("node:fs");
const { Socket } = require("node:net");
const { Call } = require("./call.js");
const channel = require("./channel.js");

const { parse } = JSON;
const chunk = Buffer.allocUnsafeSlow(64 * 1024);

/** @type {Map<number, Call>} The calls in flight, by id. */
const calls = new Map();
/** @type {Set<number>} The ids of the calls that the op is waiting for. */
const awaited = new Set();
let lastId = 0;
/** @type {Buffer[]} The start of a frame whose end has not arrived yet. */
let partial = [];
/** @type {channel.Frame[]} Holds the answer of the synchronous call, once it has arrived. */
const answers = [];

// With onread the socket buffers nothing, so a synchronous read carries on exactly where the event loop stopped.
const options = { fd: channel.FD, readable: true, writable: false, onread: { buffer: chunk, callback: consume } };
const socket = new Socket(options).unref();
socket.on("error", () => process.exit(1)).on("end", () => process.exit(1));

/**
 * Handles the bytes that were just read into chunk. It runs none of the op's code.
 * @param {number} size
 */
function consume(size) {
  let rest = chunk.subarray(0, size);
  for (let end; (end = rest.indexOf(channel.NEWLINE)) >= 0; rest = rest.subarray(end + 1)) {
    const line = Buffer.concat([...partial, rest.subarray(0, end)]).toString();
    partial = [];
    route(line);
  }
  if (rest.length > 0) partial.push(Buffer.from(rest));
  return true;
}

/** @param {string} line */
function route(line) {
  const [header, verb, id] = /^(piece|done|fail) (\d+) /.exec(line) ?? [];
  if (!header) return void answers.push(channel.decode(line));
  const call = calls.get(Number(id));
  if (verb !== "piece") calls.delete(Number(id));
  call?.receive(verb, parse(line.slice(header.length)));
}

let isBlocking = false;
let isStopped = false;

/**
 * Runs use while the channel is blocking.
 * @template T
 * @param {() => T} use
 */
function blocking(use) {
  if (isBlocking) return use();
  // Node has no public way to do this. It uses the same method for its own standard streams.
  const handle = /** @type {any} */ (socket)._handle;
  handle.setBlocking((isBlocking = true));
  try {
    return use();
  } finally {
    handle.setBlocking((isBlocking = false));
  }
}

/**
 * Sends a frame and blocks until the tier answers it. Frames of other calls that arrive meanwhile are kept for them.
 * @param {string} verb
 * @param {string} payload
 */
function exchange(verb, payload) {
  return blocking(() => {
    channel.send(verb, payload);
    while (answers.length === 0) consume(readSync(channel.FD, chunk) || process.exit(1));
    return /** @type {channel.Frame} */ (answers.shift());
  });
}

/**
 * Starts a host call and returns at once.
 * @param {string} name
 * @param {string} args As JSON.
 */
function start(name, args) {
  const id = ++lastId;
  const call = new Call({
    send: (verb) => isStopped || blocking(() => channel.send(verb, String(id))),
    // Only a call that the op waits for keeps the event loop alive. Any other cannot wake the op up.
    setAwaited(isAwaited) {
      if (isAwaited) awaited.add(id);
      else awaited.delete(id);
      if (awaited.size > 0) socket.ref();
      else socket.unref();
    },
  });
  calls.set(id, call);
  blocking(() => channel.send("stream", `${id} ${name} ${args}`));
  return call;
}

/** Leaves the channel blocking and unread, so that the calls in flight never wake the op again. */
function stop() {
  socket.pause();
  /** @type {any} */ (socket)._handle.setBlocking((isBlocking = true));
  isStopped = true;
}

const isAwaitingHost = () => awaited.size > 0;

module.exports = { exchange, isAwaitingHost, start, stop };

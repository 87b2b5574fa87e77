// The socket of one request of node:http or node:https. It passes what the client writes to the host, which does the TLS.
"use strict";

const { AsyncResource } = require("node:async_hooks");
const { STATUS_CODES } = require("node:http");
const { Socket } = require("node:net");
const { bytesOf, exchange, headersOf } = require("./exchange.js");

const HEAD_END = "\r\n\r\n";

/** @param {Buffer} chunked */
function withoutChunking(chunked) {
  const chunks = [];
  for (let at = 0, size; (size = parseInt(chunked.toString("latin1", at, at + 16), 16)); ) {
    const start = chunked.indexOf("\n", at) + 1;
    chunks.push(chunked.subarray(start, start + size));
    at = start + size + "\r\n".length;
  }
  return Buffer.concat(chunks);
}

/**
 * Reads a request as Node's own client has written it.
 * @param {string} origin
 * @param {Buffer} written
 */
function parse(origin, written) {
  const headEnd = written.indexOf(HEAD_END);
  const head = written.toString("latin1", 0, headEnd);
  const [method, target] = head.split(" ", 2);
  const headers = Array.from(head.matchAll(/\r\n([^:]+): ([^\r]*)/g), ([, name, value]) => /** @type {[string, string]} */ ([name, value]));
  const body = written.subarray(headEnd + HEAD_END.length);
  return { method, url: origin + target, headers, body: /^transfer-encoding:.*chunked/im.test(head) ? withoutChunking(body) : body };
}

/**
 * Returns a part of the answer as the client expects it. The last part of a streamed one is empty, which ends the chunks.
 * @param {import("./exchange.js").Part} part
 */
function frame(part) {
  const body = bytesOf(part);
  if (!part.status) return Buffer.concat([Buffer.from(`${body.length.toString(16)}\r\n`), body, Buffer.from("\r\n")]);
  const framing = "body" in part ? { "content-length": String(body.length) } : { "transfer-encoding": "chunked" };
  const headers = headersOf({ headers: Object.assign({ connection: "close" }, framing, part.headers) }).map((header) => header.join(": "));
  const head = [`HTTP/1.1 ${part.status} ${STATUS_CODES[part.status] ?? ""}`, ...headers, "\r\n"].join("\r\n");
  return Buffer.concat([Buffer.from(head, "latin1"), body]);
}

/** As a Socket it has the timeout and the other methods that clients call. */
class HostSocket extends Socket {
  /** @type {Buffer[]} */
  #written = [];
  #size = 0; // Of the body so far. The first write has the whole head.
  #isSent = false;
  #resume = () => {};
  #cancel = () => {};
  /** @type {(bodySize: number) => void} */
  onWrite = () => {};

  _read() {
    this.#resume();
  }

  /** @type {Socket["_write"]} */
  _write(chunk, encoding, done) {
    const bytes = Buffer.from(chunk, encoding);
    this.#size += this.#written.push(bytes) > 1 ? bytes.length : bytes.length - bytes.indexOf(HEAD_END) - HEAD_END.length;
    this.#restartTimeout();
    this.onWrite(this.#size);
    done();
  }

  /** @type {Socket["_final"]} */
  _final(done) {
    done();
  }

  /** @type {Socket["_destroy"]} */
  _destroy(error, done) {
    this.#cancel();
    super._destroy(error, done);
  }

  #restartTimeout() {
    if (this.timeout) this.setTimeout(this.timeout);
  }

  /**
   * @param {import("./route.js").Start} start
   * @param {string} origin
   */
  async relay(start, origin) {
    if (this.destroyed || this.#isSent) return;
    this.#isSent = true;
    const { parts, cancel } = exchange(start, parse(origin, Buffer.concat(this.#written.splice(0))));
    this.#cancel = cancel;
    for await (const part of parts) {
      this.#restartTimeout();
      if (!this.push(frame(part))) await new Promise((resolve) => (this.#resume = () => resolve(null)));
    }
  }
}
Object.assign(HostSocket.prototype, { _writev: null });

/**
 * @param {import("./route.js").Start} start
 * @param {import("node:http").ClientRequest} request
 * @param {{port: number | string}} options
 */
function connect(start, request, { port }) {
  const [socket, { protocol, host }] = [new HostSocket(), request];
  const origin = `${protocol}//${host.includes(":") ? `[${host}]` : host}:${port}`;
  const step = new AsyncResource("request"); // It belongs to the step that makes it, wherever its body is written from.
  const relay = () => step.runInAsyncScope(() => socket.relay(start, origin)).catch((error) => socket.destroy(error));
  request.once("finish", relay);
  // Some code writes the length that it has announced, and never ends the request.
  socket.onWrite = (size) => void (size >= Number(request.getHeader("content-length")) && relay());
  if (/100-continue/i.test(String(request.getHeader("expect")))) socket.push("HTTP/1.1 100 Continue\r\n\r\n");
  return socket;
}

module.exports = { connect };

// A socket for one request of node:http or node:https. At its other end, in this process, a server reads the request
// and passes it to the host. The host does the TLS.
"use strict";

const { AsyncResource } = require("node:async_hooks");
const { once } = require("node:events");
const { createServer } = require("node:http");
const { Socket } = require("node:net");
const { bytesOf, exchange, headersOf } = require("./exchange.js");

const MAX_HEADER_BYTES = 1 << 20;

/** One end of a connection in memory. As a Socket it has the timeout and the other methods that clients call. */
class End extends Socket {
  /** @type {End} */
  peer = this;
  /** @type {{start: import("./route.js").Start, origin: string} | undefined} Set at the server's end. */
  route;
  onDestroy = () => {};
  #resumeWriter = () => {};

  _read() {
    const resume = this.#resumeWriter;
    this.#resumeWriter = () => {};
    resume();
  }

  /** @type {Socket["_write"]} */
  _write(chunk, encoding, done) {
    for (const end of [this, this.peer]) if (end.timeout) end.setTimeout(end.timeout);
    if (chunk.length === 0 || this.peer.push(Buffer.isBuffer(chunk) ? chunk : Buffer.from(chunk, encoding))) done();
    else this.peer.#resumeWriter = done;
  }

  /** @type {Socket["_final"]} */
  _final(done) {
    this.peer.push(null);
    done();
  }

  /** @type {Socket["_destroy"]} */
  _destroy(error, done) {
    this.onDestroy();
    super._destroy(error, done);
  }
}
Object.assign(End.prototype, { _writev: null });

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 * @param {End} socket
 */
async function relay(request, response, socket) {
  const { start, origin } = /** @type {NonNullable<End["route"]>} */ (socket.route);
  /** @type {Buffer[]} */
  const chunks = [];
  await once(request.on("data", (chunk) => chunks.push(chunk)), "end");
  const { parts, cancel } = exchange(start, {
    method: String(request.method),
    url: origin + request.url,
    headers: Object.entries(request.headers).map(([name, value]) => [name, String(value)]),
    body: Buffer.concat(chunks),
  });
  socket.peer.onDestroy = () => (cancel(), socket.destroy());
  for await (const part of parts) {
    if (part.status) response.writeHead(part.status, headersOf(part).flat());
    if (part.status && "body" in part) return void response.end(bytesOf(part));
    if (part.status) response.flushHeaders();
    else if (!response.write(bytesOf(part))) await once(response, "drain");
  }
  response.end();
}

const server = createServer({ requireHostHeader: false, maxHeaderSize: MAX_HEADER_BYTES }, (request, response) => {
  const socket = /** @type {End} */ (request.socket);
  Object.assign(response, { sendDate: false, shouldKeepAlive: false });
  relay(request, response, socket).catch((error) => socket.peer.destroy(error));
});

/**
 * @param {import("./route.js").Start} start
 * @param {import("node:http").ClientRequest} request
 * @param {{port: number | string}} options
 */
function connect(start, { protocol, host }, { port }) {
  const [client, served] = [new End(), new End()];
  const origin = `${protocol}//${host.includes(":") ? `[${host}]` : host}:${port}`;
  // The request belongs to the step that makes it, wherever its body is written from.
  Object.assign(served, { peer: client, route: { start: AsyncResource.bind(start), origin } });
  Object.assign(client, { peer: served, onDestroy: () => served.destroy() });
  server.emit("connection", served);
  return client;
}

module.exports = { connect };

// fetch, over the host. It uses only the public Request and Response, which are the same in every version of Node.
"use strict";

const { STATUS_CODES } = require("node:http");
const { bytesOf, exchange, headersOf } = require("./exchange.js");

const { Headers, ReadableStream, Request, Response } = globalThis;
const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
const WITHOUT_BODY = [204, 205, 304];

/**
 * Libraries know a broken connection by the exact message "fetch failed". A refusal by the host says more.
 * @param {any} cause
 */
function networkError(cause) {
  const isRefusal = cause.code && cause.code !== "upstream_failed";
  const error = new TypeError(isRefusal ? `fetch failed: ${cause.message}` : "fetch failed", { cause });
  return isRefusal ? Object.assign(error, { code: cause.code, status: cause.status }) : error;
}

/**
 * Makes one request, and resolves when its status has come.
 * @param {import("./route.js").Start} start
 * @param {Parameters<typeof exchange>[1]} request
 * @param {Request} original It is kept until the end, because its signal stops working once it is collected.
 * @param {boolean} redirected
 */
async function send(start, request, original, redirected) {
  original.signal.throwIfAborted();
  const { parts, cancel } = exchange(start, request);
  original.signal.addEventListener("abort", cancel);
  async function next() {
    const part = await parts.next().catch((error) => {
      throw original.signal.aborted ? original.signal.reason : networkError(error);
    });
    original.signal.throwIfAborted();
    return part.value;
  }
  const head = /** @type {import("./exchange.js").Part} */ (await next());
  const status = Number(head.status);
  /** @type {UnderlyingDefaultSource} */
  const source = {
    cancel,
    async pull(controller) {
      for (let part; (part = await next()); ) {
        const bytes = bytesOf(part);
        if (bytes.length > 0) return controller.enqueue(new Uint8Array(bytes));
      }
      controller.close();
    },
  };
  const hasBody = request.method !== "HEAD" && !WITHOUT_BODY.includes(status);
  // With no room to read ahead, a body that the op ignores does not keep it waiting.
  const body = !hasBody ? null : "body" in head ? bytesOf(head) : new ReadableStream(source, { highWaterMark: 0 });
  // A service may give a status that the constructor refuses.
  const options = { status: Math.min(status, 599), statusText: STATUS_CODES[status], headers: headersOf(head) };
  return withFields(new Response(/** @type {BodyInit | null} */ (body), options), { status, redirected, type: "basic", url: request.url });
}

/**
 * Sets the fields that only Node's own fetch can give a response.
 * @param {Response} response
 * @param {object} fields
 * @returns {Response}
 */
function withFields(response, fields) {
  const clone = () => withFields(Response.prototype.clone.call(response), fields);
  for (const [name, value] of Object.entries({ ...fields, clone })) Object.defineProperty(response, name, { value, configurable: true });
  return response;
}

/**
 * @param {import("./route.js").Start} start
 * @param {string | URL | Request} input
 * @param {RequestInit} [init]
 */
async function fetch(start, input, init) {
  const request = new Request(input, init);
  const headers = new Headers({ accept: "*/*", "user-agent": "node", ...Object.fromEntries(request.headers) });
  let [method, url, body] = [request.method, new URL(request.url), Buffer.from(request.body ? await request.arrayBuffer() : new ArrayBuffer(0))];
  for (let redirects = 0; ; redirects++) {
    url.hash = "";
    const response = await send(start, { method, url: url.href, headers: [...headers], body }, request, redirects > 0);
    const [status, location] = [response.status, response.headers.get("location")];
    if (!REDIRECTS.includes(status) || location === null || request.redirect === "manual") return response;
    await response.body?.cancel();
    if (request.redirect === "error") throw networkError(new Error("unexpected redirect"));
    if (redirects === MAX_REDIRECTS) throw networkError(new Error("redirect count exceeded"));
    if (status === 303 ? method !== "HEAD" : status < 303 && method === "POST") {
      [method, body] = ["GET", Buffer.alloc(0)];
      headers.delete("content-type");
    }
    const { origin } = url;
    url = new URL(location, url);
    if (url.origin !== origin) ["authorization", "cookie"].forEach((name) => headers.delete(name));
  }
}

module.exports = { fetch };

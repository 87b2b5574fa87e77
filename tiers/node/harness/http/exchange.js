// One request through the host.
"use strict";

/** @typedef {{status?: number, headers?: Record<string, string>, body?: string, body_b64?: string | null}} Part */

/** @param {Part} part */
const bytesOf = ({ body, body_b64 }) => (body_b64 ? Buffer.from(body_b64, "base64") : Buffer.from(body ?? ""));

/**
 * Lists headers as clients hold them: each cookie apart, and each byte as one character.
 * @param {Part} head
 * @returns {[string, string][]}
 */
const headersOf = ({ headers }) =>
  Object.entries(headers ?? {}).flatMap(([name, values]) =>
    values.split("\n").map((value) => /** @type {[string, string]} */ ([name, Buffer.from(value).toString("latin1")])),
  );

/**
 * Starts a request. The first of its parts has the status and the headers, and any may have some of the body.
 * @param {import("./route.js").Start} start
 * @param {{method: string, url: string, headers: [string, string][], body: Buffer}} request
 */
function exchange(start, { method, url, headers, body }) {
  const call = start("http_request", { body_b64: body.toString("base64"), headers, method, url });
  /** @returns {AsyncGenerator<Part, void>} */
  async function* parts() {
    yield* call;
    yield await call.result;
  }
  return { parts: parts(), cancel: () => call.cancel() };
}

module.exports = { bytesOf, exchange, headersOf };

// Requests to the admin API, in JSON that keeps every number as it was written.

/** @type {((text: string) => unknown) | undefined} */
const rawJSON = Reflect.get(JSON, "rawJSON");
export const keepsNumbers = Boolean(rawJSON);

// A reviver makes parsing several times slower, so it is used only where a number may need it.
const MAY_ROUND = /\d[\d.]{15}|\d[eE]|\.\d*0\b|-0\b|\.0{6}/;

/** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
const keep = (_, value, context) => (typeof value === "number" && rawJSON && context && String(value) !== context.source ? rawJSON(context.source) : value);

/**
 * @param {string} text
 * @returns {any}
 */
export const parse = (text) => JSON.parse(text, MAY_ROUND.test(text) ? keep : undefined);

/** @param {any} value One of the API's own numbers. */
export const number = (value) => Number(value?.rawJSON ?? value);

/**
 * Reads what someone has typed.
 * @param {string} name
 * @param {string} text
 */
export function typed(name, text) {
  try {
    return parse(text.trim() || "null");
  } catch (error) {
    throw new Error(`The ${name} is not JSON: ${/** @type {Error} */ (error).message}`, { cause: error });
  }
}

/**
 * Adds a query to a path, without its empty parts.
 * @param {string} path
 * @param {Record<string, string | undefined>} query
 */
export function at(path, query) {
  const parts = new URLSearchParams(/** @type {string[][]} */ (Object.entries(query).filter(([, value]) => value)));
  return parts.size ? `${path}?${parts}` : path;
}

const READ_LIMIT_MS = 20_000;
// A call may wait for a process and then run, and an upload may be large.
const ACTION_LIMIT_MS = 15 * 60_000;

/** @typedef {Error & {code?: string}} Refusal It has the API's code if the host has answered. */

/**
 * Throws a Refusal unless the host accepts the request.
 * @param {string} method
 * @param {string} path After api/. It is relative, so that it holds under any prefix.
 * @param {unknown} [body] A file is sent as it is, and anything else as JSON.
 * @param {AbortSignal} [cancel]
 */
export async function request(method, path, body, cancel) {
  const limit = AbortSignal.timeout(method === "GET" ? READ_LIMIT_MS : ACTION_LIMIT_MS);
  /** @returns {never} */
  function unanswered() {
    throw new Error(method === "GET" ? "The host does not answer." : "The host did not answer. It may still have done this, so look before you try again.");
  }
  const response = await fetch(`api/${path}`, {
    method,
    headers: { "Content-Type": "application/json" },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal: cancel ? AbortSignal.any([limit, cancel]) : limit,
  }).catch(unanswered);
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) unanswered(); // A proxy has answered in its place.
  const text = await response.text().catch(unanswered);
  if (response.ok) return { text, headers: response.headers };
  const { message, code } = JSON.parse(text).error;
  throw Object.assign(new Error(message), { code });
}

/** @type {(...args: Parameters<typeof request>) => Promise<any>} */
export const api = async (...args) => parse((await request(...args)).text);

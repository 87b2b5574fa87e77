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
 * @param {string} path
 * @param {Record<string, string>} query
 */
export const at = (path, query) => `${path}?${new URLSearchParams(query)}`;

/**
 * Throws an Error that has the API's code.
 * @param {string} method
 * @param {string} path After api/. It is relative, so that it holds under any prefix.
 * @param {unknown} [body] A file is sent as it is, and anything else as JSON.
 */
export async function api(method, path, body) {
  const response = await fetch(`api/${path}`, { method, headers: { "Content-Type": "application/json" }, body: body instanceof Blob ? body : JSON.stringify(body) }).catch(() => {
    throw new Error("The host does not answer.");
  });
  const answer = parse(await response.text());
  if (!response.ok) throw Object.assign(new Error(answer.error.message), { code: answer.error.code });
  return answer;
}

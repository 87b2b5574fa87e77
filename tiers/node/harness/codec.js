// Step results, as JSON that keeps their types. What JSON lacks becomes {"$type", "value"}.
"use strict";

const { NotJSON } = require("./values.js");

/** @type {Record<string, (value: any) => unknown>} */
const REVIVERS = {
  undefined: () => undefined,
  number: Number,
  bigint: BigInt,
  Date: (text) => new Date(text ?? NaN),
  Buffer: (text) => Buffer.from(text, "base64"),
  Uint8Array: (text) => new Uint8Array(Buffer.from(text, "base64")),
  ArrayBuffer: (text) => new Uint8Array(Buffer.from(text, "base64")).buffer,
  Set: (items) => new Set(unpack(items)),
  Map: (pairs) => new Map(unpack(pairs)),
  Object: (pairs) => Object.fromEntries(unpack(pairs)),
};

/**
 * @param {any} value
 * @param {string} path What an error calls the value.
 * @param {Set<object>} within The objects that hold it.
 * @returns {unknown}
 */
function pack(value, path, within = new Set()) {
  /** @type {($type: string, value: unknown) => object} */
  const tagged = ($type, value) => ({ $type, value });
  const type = typeof value;
  if (value === null || type === "string" || type === "boolean") return value;
  if (type === "undefined") return tagged(type, null);
  if (type === "bigint") return tagged(type, String(value));
  if (Object.is(value, -0)) return tagged("number", "-0");
  if (type === "number") return Number.isFinite(value) ? value : tagged(type, String(value));
  if (within.has(value)) throw new NotJSON(`${path} holds itself, which a step cannot return`);

  /** @type {(item: unknown, step: string) => unknown} */
  const child = (item, step) => pack(item, path + step, within);
  within.add(value);
  try {
    switch (type === "object" ? (Object.getPrototypeOf(value) ?? Object.prototype) : type) {
      case Array.prototype:
        return Array.from(value, (item, index) => child(item, `[${index}]`));
      case Object.prototype: {
        const pairs = Object.entries(value).map(([key, item]) => [key, child(item, `.${key}`)]);
        return "$type" in value ? tagged("Object", pairs) : Object.fromEntries(pairs);
      }
      case Date.prototype:
        return tagged("Date", value.toJSON());
      case Buffer.prototype:
      case Uint8Array.prototype:
      case ArrayBuffer.prototype:
        return tagged(value.constructor.name, Buffer.from(value).toString("base64"));
      case Set.prototype:
      case Map.prototype:
        return tagged(value.constructor.name, child([...value], ""));
      default: {
        const typeName = type === "object" ? value.constructor?.name : type;
        throw new NotJSON(`${path} is of type ${typeName}, which a step cannot return`);
      }
    }
  } finally {
    within.delete(value);
  }
}

/**
 * @param {any} value
 * @returns {any}
 */
function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(unpack);
  if ("$type" in value) return REVIVERS[value.$type](value.value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, unpack(item)]));
}

module.exports = { pack, unpack };

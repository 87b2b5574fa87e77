// Finds the changes to what all modules share: globals, Node's own modules, their prototypes, and the environment.
"use strict";

/** @typedef {{label: string, name: string, isNew: boolean, isVariable: boolean}} Change */
/** @typedef {Record<PropertyKey, PropertyDescriptor | undefined>} Properties */

const { getOwnPropertyDescriptors } = Object;
const variables = process.env;

/** @type {Map<any, {label: string, known: Properties}>} */
const watched = new Map();

/**
 * Also watches the objects and classes that it holds.
 * @param {string} label
 * @param {any} object
 */
function watchObject(label, object, depth = 1) {
  if (Object(object) !== object || watched.has(object)) return;
  const known = getOwnPropertyDescriptors(object);
  watched.set(object, { label, known });
  for (const [name, { value }] of Object.entries(known)) {
    const inner = object === globalThis ? name : `${label}.${name}`;
    if (name === "prototype") watchObject(inner, value, 0);
    else if (depth > 0 && (typeof value === "function" || object === globalThis)) watchObject(inner, value, 0);
  }
}

function watchGlobals() {
  watchObject("process.env", variables, 0);
  watchObject("the listeners of process", Reflect.get(process, "_events"), 0);
  watchObject("process", process, 0);
  watchObject("Buffer", Buffer, 0);
  watchObject("require.extensions", require.extensions, 0);
  watchObject("globalThis", globalThis);
}

/**
 * @param {object} object
 * @param {PropertyKey} key
 * @param {PropertyDescriptor} [before]
 * @param {PropertyDescriptor} [now]
 */
function isSame(object, key, before, now) {
  if (!before || !now) return false;
  if (!before.get || now.get) return Object.is(before.value, now.value) && before.get === now.get;
  // Node replaces many getters with their value at the first use.
  const isOwnValue = before.get.call(object) === now.value;
  Reflect.defineProperty(object, key, now);
  return isOwnValue;
}

/** @returns {Change[]} Those since the last call. */
function takeChanges() {
  const changes = [];
  for (const [object, entry] of watched) {
    const [before, now] = [entry.known, /** @type {Properties} */ (getOwnPropertyDescriptors(object))];
    for (const key of new Set([...Reflect.ownKeys(before), ...Reflect.ownKeys(now)])) {
      const name = typeof key === "symbol" ? (key.description ?? "") : key;
      const old = Object.hasOwn(before, key) ? before[key] : undefined;
      if (name !== "_eventsCount" && !isSame(object, key, old, Object.hasOwn(now, key) ? now[key] : undefined)) {
        changes.push({ label: `${entry.label}.${name}`, name, isNew: !old, isVariable: object === variables });
      }
    }
    entry.known = now;
  }
  return changes;
}

/** @param {(name?: string) => void} onRead Gets no name if the variables are listed. */
function watchVariables(onRead) {
  process.env = new Proxy(variables, {
    get: (_, name) => (onRead(String(name)), Reflect.get(variables, name)),
    has: (_, name) => (onRead(String(name)), Reflect.has(variables, name)),
    set: (_, name, value) => Reflect.set(variables, name, value),
    ownKeys: () => (onRead(), Reflect.ownKeys(variables)),
  });
}

module.exports = { takeChanges, watchGlobals, watchObject, watchVariables };

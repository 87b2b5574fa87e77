// Compiles the bundle and defines its modules before the call, and evaluates them after.
"use strict";

const { readFileSync } = require("node:fs");
const { createRequire, isBuiltin } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { setFlagsFromString } = require("node:v8");
const { Script, constants } = require("node:vm");
const { copyDir } = require("./settings.js");

/** @typedef {import("./settings.js").Settings} Settings */

// Node loads a module for each of these at its first use, which takes a millisecond or more.
const LAZY_GLOBALS = ["navigator", "performance"];

/**
 * The bundle's file name. It is beside the entrypoint, so that imports with computed names resolve from there.
 * @param {Settings} settings
 */
const scriptName = (settings) => path.join(settings.copy_link || copyDir(), `${settings.entry || "empty"}.bundle`);

/** @param {string} filename */
function importMeta(filename) {
  const url = pathToFileURL(filename).href;
  /** @param {string} specifier */
  function resolve(specifier) {
    if (/^[./]|:/.test(specifier)) return new URL(specifier, url).href;
    return isBuiltin(specifier) ? `node:${specifier}` : pathToFileURL(createRequire(filename).resolve(specifier)).href;
  }
  return { filename, dirname: path.dirname(filename), url, resolve };
}

// A bundled file's import.meta, __dirname and __filename. The key is "_" and its path in hex.
const files = new Proxy(/** @type {Record<string, object>} */ ({}), {
  get: (known, /** @type {string} */ key) =>
    (known[key] ??= importMeta(path.resolve(copyDir(), Buffer.from(key.slice(1), "hex").toString()))),
});

/**
 * Loads what is the same for every worker, and returns the bundle's text.
 * @param {Settings} settings
 */
function prepare(settings) {
  for (const name of settings.builtins) {
    if (isBuiltin(name)) require(name);
  }
  const bundle = readFileSync(settings.bundle, "utf8");
  for (const name of LAZY_GLOBALS) {
    if (bundle.includes(name)) Reflect.get(globalThis, name);
  }
  return bundle;
}

/**
 * @typedef {object} Program
 * @property {() => any} evaluate Gives its exports, or with top-level await a promise of them.
 * @property {(id: string) => any} load Evaluates a module of the bundle, or else a file.
 */

/**
 * Runs none of the program's code.
 * @param {Settings} settings
 * @param {string} bundle
 * @param {object} [options]
 * @param {boolean} [options.isEager] Compile every function now. V8 would do so at its first use, which is in every call.
 * @param {(id: string, body: Function, evaluate: () => any) => () => any} [options.watch] Replaces each module's function.
 * @returns {Program}
 */
function compile(settings, bundle, { isEager, watch } = {}) {
  const filename = scriptName(settings);
  const requireFromEntry = createRequire(filename);
  const source = bundle + (settings.debug ? require("./debug.js").sourceComments(settings) : "");
  const options = { filename, importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER };

  /** @type {Map<string, () => any>} */
  const modules = new Map();
  /** @type {Map<string, object>} */
  const imported = new Map();
  const helpers = {
    files,
    main: () => ({}),
    /** @type {(named: Record<string, Function>, evaluate: () => any) => () => any} */
    define(named, evaluate) {
      const [[id, body]] = Object.entries(named);
      const defined = watch?.(id, body, evaluate) ?? evaluate;
      modules.set(id, defined);
      return defined;
    },
    require: (/** @type {string} */ name) => imported.get(name) ?? requireFromEntry(name),
    load: (/** @type {string} */ file) => helpers.require(path.resolve(copyDir(), file)),
    // An ES module with top-level await cannot be required.
    preload: async (/** @type {string} */ file) => imported.set(file, await import(pathToFileURL(file).href)),
  };
  if (isEager) setFlagsFromString("--no-lazy");
  const script = new Script(source, options);
  if (isEager) setFlagsFromString("--lazy");
  const loose = { exports: {} }; // An ES module has no `module` of its own, and may still assign to this one.
  script.runInThisContext()(loose.exports, requireFromEntry, loose, helpers);
  function evaluate() {
    const ops = helpers.main();
    return Object.keys(loose.exports).length > 0 && !(ops instanceof Promise) ? { ...ops, ...loose.exports } : ops;
  }
  return { evaluate, load: (id) => (modules.get(id) ?? (() => requireFromEntry(id)))() };
}

module.exports = { compile, prepare, scriptName };

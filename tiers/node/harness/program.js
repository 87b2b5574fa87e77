// Compiles the bundle before the call, and evaluates it after.
"use strict";

const { readFileSync } = require("node:fs");
const { createRequire, isBuiltin } = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { Script, constants } = require("node:vm");
const { copyDir } = require("./settings.js");

/** @typedef {import("./settings.js").Settings} Settings */

/**
 * The bundle's file name. It is beside the entrypoint, so that imports with computed names resolve from there.
 * @param {Settings} settings
 */
const scriptName = (settings) => path.join(copyDir(), `${settings.entry || "empty"}.bundle`);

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
  return readFileSync(settings.bundle, "utf8");
}

/**
 * @param {Settings} settings
 * @param {string} bundle
 * @returns {() => Promise<{exports: any}>} Evaluates the program.
 */
function compile(settings, bundle) {
  const filename = scriptName(settings);
  const requireFromEntry = createRequire(filename);
  // The bundle is one function expression, so this runs none of the program.
  const source = bundle + (settings.debug ? require("./debug.js").sourceComments(settings) : "");
  const options = { filename, importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER };
  const body = new Script(source, options).runInThisContext();

  const program = { exports: {} };
  /** @type {Map<string, object>} */
  const imported = new Map();
  const helpers = {
    files,
    program,
    require: (/** @type {string} */ name) => imported.get(name) ?? requireFromEntry(name),
    load: (/** @type {string} */ file) => helpers.require(path.resolve(copyDir(), file)),
    // An ES module with top-level await cannot be required.
    preload: async (/** @type {string} */ file) => imported.set(file, await import(pathToFileURL(file).href)),
  };
  return async () => {
    await body.call(program.exports, program.exports, requireFromEntry, program, helpers);
    return program;
  };
}

module.exports = { compile, prepare, scriptName };

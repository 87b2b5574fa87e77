// Compiles the bundle before the call, and evaluates it after.
"use strict";

const { readFileSync } = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { Script } = require("node:vm");

/**
 * What the tier writes to settings.json.
 * @typedef {object} Settings
 * @property {string} app_dir
 * @property {string} bundle
 * @property {string} entry Relative to the working directory.
 * @property {string[]} module_dirs The app's node_modules folders.
 * @property {string[]} builtins Node's modules that the program imports.
 */

const copyDir = process.cwd();

/**
 * Makes require, from a file of the copy, look where it would from the app's own folder.
 * @param {string[]} moduleDirs
 */
function redirectPackages(moduleDirs) {
  const loader = /** @type {{_nodeModulePaths(from: string): string[]}} */ (/** @type {unknown} */ (Module));
  const usual = loader._nodeModulePaths;
  const ours = path.join(__dirname, "modules");
  loader._nodeModulePaths = (from) => [ours, ...(`${from}/`.startsWith(`${copyDir}/`) ? moduleDirs : usual(from))];
}

// A bundled file's import.meta, __dirname and __filename. The key is "_" and its path in hex.
const files = new Proxy(/** @type {Record<string, object>} */ ({}), {
  get(known, /** @type {string} */ key) {
    const filename = path.resolve(copyDir, Buffer.from(key.slice(1), "hex").toString());
    return (known[key] ??= { filename, dirname: path.dirname(filename), url: pathToFileURL(filename).href });
  },
});

/**
 * @param {Settings} settings
 * @returns {() => Promise<{exports: any}>} Evaluates the program.
 */
function compile(settings) {
  redirectPackages(settings.module_dirs);
  const requireFromEntry = Module.createRequire(path.join(copyDir, settings.entry));
  for (const name of settings.builtins) {
    if (Module.isBuiltin(name)) requireFromEntry(name);
  }
  // The bundle is one function expression, so this runs none of the program.
  const body = new Script(readFileSync(settings.bundle, "utf8"), { filename: settings.bundle }).runInThisContext();
  const program = { exports: {} };
  /** @param {string} file */
  const load = (file) => requireFromEntry(path.resolve(copyDir, file));
  return async () => {
    await body.call(program.exports, program.exports, requireFromEntry, program, { files, load, program, require: requireFromEntry });
    return program;
  };
}

module.exports = { compile };

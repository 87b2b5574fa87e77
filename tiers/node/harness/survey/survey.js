// Answers a call of the kind imports: evaluates the program under watch, and says which packages can be loaded ahead.
"use strict";

const { readFileSync, readdirSync } = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { isModuleNamespaceObject } = require("node:util").types;
const { compile, prepare } = require("../program.js");
const { copyDir } = require("../settings.js");
const { watchEffects } = require("./effects.js");
const { watchGlobals, watchObject, watchVariables } = require("./globals.js");
const { Imports } = require("./imports.js");

/** @typedef {import("../settings.js").Settings} Settings */

const STAND_IN = "tierhost-external:";
const harnessDir = path.dirname(__dirname);

/** @param {string} file */
const textOf = (file) => (/\.[cm]?[jt]sx?$/.test(file) ? readFileSync(file, "utf8") : "");

function ownTexts() {
  const entries = readdirSync(copyDir(), { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return entries.map((entry) => textOf(path.join(entry.parentPath, entry.name)));
}

/**
 * @param {Imports} imports
 * @param {string} name
 * @returns {import("./imports.js").Place | undefined} Where the import stands, unless that is in a package.
 */
function placeOf(imports, name) {
  if (imports.isInPackage) return undefined;
  const [, file, line] = /\n {4}at (?:.* \()?(.*):(\d+):\d+/.exec(new Error().stack ?? "") ?? [];
  return !file || file.startsWith("server/") ? { name, file, line: Number(line) || 0 } : undefined;
}

/**
 * Follows what Node itself loads.
 * @param {Imports} imports
 */
function watchLoader(imports) {
  const loader = /** @type {any} */ (Module);
  const load = loader._load;
  loader._load = function (/** @type {string} */ name, /** @type {any[]} */ ...rest) {
    const evaluate = () => load.call(this, name, ...rest);
    imports.count();
    /** @type {string} */
    const file = imports.unwatched(() => loader._resolveFilename(name, ...rest));
    if (Module.isBuiltin(file) || file.startsWith(harnessDir)) {
      const exports = imports.unwatched(evaluate);
      watchObject(name, exports);
      return exports;
    }
    if (file.startsWith(`${copyDir()}/`)) return imports.ownModule(path.relative(copyDir(), file), () => textOf(file), evaluate);
    function evaluatePackage() {
      const exports = evaluate();
      // What one ES module imports from another cannot be seen, so all of them count as sharing code.
      if (isModuleNamespaceObject(exports)) imports.packageModule("ES modules", String, String);
      return exports;
    }
    const place = placeOf(imports, name);
    return imports.packageModule(file, () => textOf(file), imports.has(file) ? evaluate : evaluatePackage, place);
  };
}

/** @param {Settings} settings */
async function survey(settings) {
  const imports = new Imports(ownTexts());
  const program = compile(settings, prepare(settings), {
    watch: (id, body, evaluate) => () => {
      if (id.startsWith(STAND_IN)) return evaluate();
      imports.count();
      if (id.startsWith("server/")) return imports.ownModule(id, () => String(body), evaluate);
      return imports.packageModule(id, () => String(body), evaluate, placeOf(imports, settings.imports[id]?.name ?? id));
    },
  });
  void globalThis.Response; // Node loads its fetch at the first use, which would count as that package's doing.
  watchEffects(imports.notice);
  watchVariables(imports.readVariable);
  watchLoader(imports);
  watchGlobals();
  await program.evaluate();

  const found = { ahead: [...imports.ahead], in_call: [...imports.inCall] };
  for (const [id, place] of Object.entries(settings.imports)) {
    if (imports.has(id)) continue;
    const started = performance.now();
    try {
      await program.load(id);
      found.in_call.push({ ...place, reason: "lazy", ms: performance.now() - started });
    } catch {
      // It may be left out of the bundle, or be meant for another platform.
    }
  }
  return found;
}

module.exports = { survey };

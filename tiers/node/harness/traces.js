// Stack traces in the author's terms: server/... and the true line, without the harness.
"use strict";

const { readFileSync } = require("node:fs");
const { SourceMap } = require("node:module");
const { unescape } = require("node:querystring");
const { inspect } = require("node:util");
const { copyDir, settings } = require("./settings.js");
const { AppError } = require("./tierhost/index.js");
const { encode } = require("./values.js");

const { parse } = JSON;
const STACK_FRAMES = 30;
const buildDir = __dirname.slice(0, __dirname.lastIndexOf("/"));

/** @param {string} text */
const withoutScratch = (text) =>
  text
    .replaceAll(settings.copy_link || copyDir(), copyDir())
    .replaceAll(`file://${copyDir()}`, "server")
    .replaceAll(copyDir(), "server")
    .replace(/(server\/\S+)\.bundle\b/g, "$1");

/**
 * @param {string} bundle The name that the bundle runs under.
 * @param {string} mapFile
 * @param {string} appDir
 */
function mapTraces(bundle, mapFile, appDir) {
  /** @type {SourceMap | undefined} */
  let map;

  /** @param {NodeJS.CallSite} site */
  function place(site) {
    const script = site.getFileName() ?? "";
    const file = script.startsWith("file:///") ? unescape(script.slice("file://".length)) : script;
    const line = site.getLineNumber() ?? 1;
    const column = site.getColumnNumber() ?? 1;
    if (file === bundle) {
      map ??= new SourceMap(JSON.parse(readFileSync(mapFile, "utf8")));
      const entry = map.findEntry(line - 1, column - 1);
      // The bundler's own lines have no entry, and its stand-ins no source.
      if (!("originalSource" in entry) || entry.generatedLine !== line - 1 || !entry.originalSource) return undefined;
      return `${entry.originalSource}:${entry.originalLine + 1}:${entry.originalColumn + 1}`;
    }
    if (!file.startsWith("/") || file.startsWith(buildDir)) return undefined;
    return `${withoutScratch(file).replace(`${appDir}/`, "")}:${line}:${column}`;
  }

  Error.stackTraceLimit = STACK_FRAMES;
  Error.prepareStackTrace = (error, sites) => {
    const frames = sites.flatMap((site) => {
      const where = place(site);
      const name = site.getFunctionName();
      if (!where) return [];
      // The bundler names each module's function after its file.
      return `\n    at ${name && !name.includes("/") ? `${name} (${where})` : where}`;
    });
    return Error.prototype.toString.call(error) + frames.join("");
  };
}

/**
 * @param {unknown} thrown
 * @param {number} depth How many causes to follow.
 * @returns {string}
 */
function format(thrown, depth = 3) {
  if (!(thrown instanceof Error)) return `the op threw ${inspect(thrown)}`;
  const text = String(thrown.stack ?? thrown).replace(/\nRequire stack:(\n- .*)*/, "");
  return thrown.cause instanceof Error && depth > 0 ? `${text}\ncaused by ${format(thrown.cause, depth - 1)}` : text;
}

/**
 * The payload of the error frame for what an op threw.
 * @param {unknown} thrown
 */
function describe(thrown) {
  let appError;
  try {
    if (thrown instanceof AppError) {
      const { code, message, status, data } = thrown;
      appError = parse(encode({ code, message, status, data }, "AppError"));
    }
  } catch (unfit) {
    thrown = new TypeError(/** @type {Error} */ (unfit).message, { cause: thrown });
  }
  const message = withoutScratch(format(thrown));
  const [, file, line] = /^ {4}at (?:.* \()?(server\/.*):(\d+):\d+\)?$/m.exec(message) ?? [];
  return {
    message,
    app_error: appError,
    problems: file ? [{ file, line: Number(line), text: message.split("\n", 1)[0] }] : [],
    out_of_memory: thrown instanceof RangeError && /allocation failed/i.test(thrown.message),
  };
}

module.exports = { describe, mapTraces };

// Lets an inspector client find the app's real files, and stop in them.
"use strict";

const { existsSync, readFileSync } = require("node:fs");
const inspector = require("node:inspector");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { runInThisContext } = require("node:vm");

/** @typedef {import("./settings.js").Settings} Settings */

/**
 * Gives the comments that name the bundle after a place in the app, and map it to the files there.
 * @param {Settings} settings
 */
function sourceComments(settings) {
  /** @type {{sources: string[]}} */
  const map = JSON.parse(readFileSync(`${settings.bundle}.map`, "utf8"));
  const inApp = (/** @type {string} */ file) => pathToFileURL(path.resolve(settings.app_dir, file)).href;
  const copies = map.sources.map((source) => source.startsWith("server/") && source.slice("server/".length));
  const text = JSON.stringify({
    ...map,
    sources: map.sources.map((source) => (source ? inApp(source) : "tierhost:///internal")),
    sourcesContent: copies.map((copy) => (copy && existsSync(copy) ? readFileSync(copy, "utf8") : null)),
  });
  const mapURL = `data:application/json;base64,${Buffer.from(text).toString("base64")}`;
  return `\n//# sourceURL=${inApp(`server/${settings.entry}.bundle`)}\n//# sourceMappingURL=${mapURL}\n`;
}

/**
 * A client sets its breakpoints only once it has read the source map, so the op waits for that in a pause.
 * @param {Settings} settings
 */
function awaitDebugger(settings) {
  const [host, port] = settings.debug.split(":");
  inspector.open(Number(port), host);
  if (!inspector.url()) {
    throw new Error(`the inspector cannot listen on ${settings.debug}; choose another port with --debug-port`);
  }
  console.error("Waiting for a debugger: attach your editor to that port, or open chrome://inspect.");
  inspector.waitForDebugger();
  runInThisContext("// Set your breakpoints in server/, and resume.\ndebugger;", { filename: "before-the-op.js" });
}

module.exports = { awaitDebugger, sourceComments };

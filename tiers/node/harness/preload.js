// Node loads this first in every thread, because each has its own globals and modules.
"use strict";

const { existsSync } = require("node:fs");
const { resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const threads = require("node:worker_threads");
const { describeMachine, estimateMemoryUse, ignoreAttributesInCopy } = require("./machine.js");
const { unbufferThreadOutput, watchThread } = require("./output.js");
const { copyDir, settings } = require("./settings.js");

/** The environment data that tells thread.js which bundle to run. */
const THREAD_BUNDLE = "tierhost.bundle";
/** The environment data that names a thread's streams that its parent does not read. */
const THREAD_STREAMS = "tierhost.streams";
// From Node 24 on, a thread's whole code range counts towards memory_mb, and by default it is larger than that.
const CODE_RANGE_MB = 32;

/** Runs a TypeScript file from the bundle that the tier has made of it. */
class Worker extends threads.Worker {
  /**
   * @param {string | URL} file
   * @param {threads.WorkerOptions} [options]
   */
  constructor(file, options) {
    const name = file instanceof URL && file.protocol === "file:" ? fileURLToPath(file) : file;
    const path = typeof name === "string" && !options?.eval && resolve(name);
    // As in an import, work.js means work.ts if there is no such file.
    const source = path && !existsSync(path) ? path.replace(/\.([cm]?)js$/, ".$1ts") : path;
    const bundle = settings.threads.find(({ entry }) => source === resolve(copyDir(), entry));
    if (bundle) threads.setEnvironmentData(THREAD_BUNDLE, bundle);
    threads.setEnvironmentData(THREAD_STREAMS, [!options?.stdout && "stdout", !options?.stderr && "stderr"].filter(Boolean));
    const resourceLimits = { codeRangeSizeMb: CODE_RANGE_MB, ...options?.resourceLimits };
    super(bundle ? `${__dirname}/thread.js` : file, { ...options, resourceLimits });
    watchThread(this);
  }
}

Object.assign(threads, { Worker });
unbufferThreadOutput(/** @type {any} */ (threads.getEnvironmentData(THREAD_STREAMS) ?? []));
describeMachine();
ignoreAttributesInCopy();
if (settings.fork) {
  const { replaceMathRandom, seed } = require("./random.js");
  estimateMemoryUse();
  replaceMathRandom();
  if (!threads.isMainThread) seed(crypto.getRandomValues(new Uint32Array(4)));
}

// A bundle names its functions with this. See patchHelpers in helpers.go.
Object.defineProperty(Object, "_name", {
  value: (/** @type {Function} */ target, /** @type {string} */ value) =>
    Object.defineProperty(target, "name", { value, configurable: true }),
});

module.exports = { THREAD_BUNDLE };

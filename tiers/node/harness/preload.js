// Node loads this first in every thread, because each has its own globals and modules.
"use strict";

const { resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const threads = require("node:worker_threads");
const { describeMachine, ignoreAttributesInCopy } = require("./machine.js");
const { copyDir, settings } = require("./settings.js");

/** The environment data that tells thread.js which bundle to run. */
const THREAD_BUNDLE = "tierhost.bundle";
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
    const bundle = settings.threads.find(({ entry }) => path === resolve(copyDir(), entry));
    if (bundle) threads.setEnvironmentData(THREAD_BUNDLE, bundle);
    const resourceLimits = { codeRangeSizeMb: CODE_RANGE_MB, ...options?.resourceLimits };
    super(bundle ? `${__dirname}/thread.js` : file, { ...options, resourceLimits });
  }
}

Object.assign(threads, { Worker });
describeMachine();
ignoreAttributesInCopy();

// A bundle names its functions with this. See patchHelpers in helpers.go.
Object.defineProperty(Object, "_name", {
  value: (/** @type {Function} */ target, /** @type {string} */ value) =>
    Object.defineProperty(target, "name", { value, configurable: true }),
});

module.exports = { THREAD_BUNDLE };

// A worker thread that runs one of the tier's bundles.
"use strict";

const { getEnvironmentData } = require("node:worker_threads");
const { THREAD_BUNDLE } = require("./preload.js");
const { compile, prepare, scriptName } = require("./program.js");
const { settings } = require("./settings.js");
const { mapTraces } = require("./traces.js");

const own = { ...settings, .../** @type {import("./settings.js").Bundle} */ (getEnvironmentData(THREAD_BUNDLE)), debug: "" };

mapTraces(scriptName(own), `${own.bundle}.map`, own.app_dir);
compile(own, prepare(own)).evaluate();

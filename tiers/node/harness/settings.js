// What the tier tells every thread of a worker.
"use strict";

const { readFileSync } = require("node:fs");
const { getEnvironmentData, setEnvironmentData } = require("node:worker_threads");

/**
 * @typedef {object} Bundle
 * @property {string} bundle Its file.
 * @property {string} entry The file that it was made from, relative to the copy.
 * @property {string[]} builtins Node's modules that it imports.
 */

/**
 * What the tier writes to settings.json.
 * @typedef {object} OtherSettings
 * @property {string} app_dir
 * @property {boolean} fork
 * @property {boolean} rewinds
 * @property {Record<string, string> | null} env The variables that plugin.toml sets.
 * @property {string} copy_link A path that leads each forked child to its own copy, or "".
 * @property {boolean} connections Whether the app declares any.
 * @property {boolean} loads_files Whether Node loads some of the program or its packages from outside the bundle.
 * @property {boolean} surveys Whether the program may import packages.
 * @property {Record<string, {name: string, file: string}>} imports The bundle's modules of packages that the program itself imports.
 * @property {string} debug Where the inspector listens, or "" if the program is not debugged.
 * @property {Bundle[]} threads The TypeScript files that a Worker may be given.
 * @typedef {Bundle & OtherSettings} Settings
 */

/** @type {Settings} */
const settings = JSON.parse(readFileSync(`${__dirname}/../settings.json`, "utf8"));

const COPY_DIR = "tierhost.copyDir";

/** Notes that the working directory is this worker's copy of the program. A forked child enters it late. */
const enterCopy = () => setEnvironmentData(COPY_DIR, process.cwd());

const copyDir = () => String(getEnvironmentData(COPY_DIR));

module.exports = { copyDir, enterCopy, settings };

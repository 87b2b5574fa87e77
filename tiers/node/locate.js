// Tells the tier where Node really is, and how much writable memory it maps when idle.
// That is mostly thread stacks, and from Node 24 on also V8's whole code range.
"use strict";

const { existsSync, readFileSync, writeSync } = require("node:fs");

const STATUS = "/proc/self/status";
const [, kilobytes = "0"] = (existsSync(STATUS) && /^VmData:\s*(\d+)/m.exec(readFileSync(STATUS, "utf8"))) || [];

writeSync(
  1,
  "\n" + JSON.stringify({
    path: process.execPath,
    version: process.versions.node,
    requiresModules: Reflect.get(process.features, "require_module") === true,
    mappedMB: Math.ceil(Number(kilobytes) / 1024),
  }),
);

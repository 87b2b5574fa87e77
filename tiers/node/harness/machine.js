// Stands in for what the sandbox refuses and ordinary code expects to work. It grants nothing: the kernel still decides.
"use strict";

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { copyDir } = require("./settings.js");

const LOOPBACK = { address: "127.0.0.1", netmask: "255.0.0.0", family: "IPv4", mac: "00:00:00:00:00:00", internal: true };
const ATTRIBUTE_SETTERS = ["chmod", "chown", "lchown", "utimes", "lutimes"];

function describeMachine() {
  const cpu = () => ({ model: "unknown", speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } });
  Object.assign(os, {
    cpus: () => Array.from({ length: os.availableParallelism() }, cpu),
    networkInterfaces: () => ({ lo: [{ ...LOOPBACK, cidr: "127.0.0.1/8" }] }),
    userInfo: () => ({ uid: process.getuid?.(), gid: process.getgid?.(), username: "op", homedir: os.homedir(), shell: null }),
  });
}

/**
 * The kernel cannot tell whose file it is, so it refuses to change the attributes of any. In the copy they do not matter.
 * @param {any} error
 * @param {fs.PathLike} file
 * @param {string} setter
 * @returns {any} The error that the op should get, or null.
 */
function unlessInCopy(error, file, setter) {
  if (error?.code !== "EPERM") return error;
  try {
    let name = file instanceof URL ? fileURLToPath(file) : String(file);
    if (setter.startsWith("l") && fs.lstatSync(name).isSymbolicLink()) name = path.dirname(name);
    return `${fs.realpathSync.native(name)}/`.startsWith(`${copyDir()}/`) ? null : error;
  } catch (missing) {
    return missing;
  }
}

/** @param {unknown} error */
function rethrow(error) {
  if (error) throw error;
}

function ignoreAttributesInCopy() {
  const [callbacks, promises] = /** @type {Record<string, Function>[]} */ (/** @type {unknown} */ ([fs, fs.promises]));
  for (const name of ATTRIBUTE_SETTERS) {
    const [sync, withCallback, promised] = [callbacks[`${name}Sync`], callbacks[name], promises[name]];
    callbacks[`${name}Sync`] = (/** @type {any[]} */ ...args) => {
      try {
        sync(...args);
      } catch (error) {
        rethrow(unlessInCopy(error, args[0], name));
      }
    };
    callbacks[name] = (/** @type {any[]} */ ...args) => {
      const done = args.pop();
      withCallback(...args, (/** @type {unknown} */ error) => done(unlessInCopy(error, args[0], name)));
    };
    promises[name] = (/** @type {any[]} */ ...args) =>
      promised(...args).catch((/** @type {unknown} */ error) => rethrow(unlessInCopy(error, args[0], name)));
  }
  // From Node 22 on, this sets the times in native code.
  const { cpSync } = fs;
  fs.cpSync = (source, target, options) => cpSync(source, target, { ...options, preserveTimestamps: false });
}

/** A forked child may not read its own figures in /proc. Its peak stands in for its present size. */
function estimateMemoryUse() {
  const rss = () => process.resourceUsage().maxRSS * 1024;
  function memoryUsage() {
    const heap = require("node:v8").getHeapStatistics();
    const external = heap.external_memory;
    return { rss: rss(), heapTotal: heap.total_heap_size, heapUsed: heap.used_heap_size, external, arrayBuffers: external };
  }
  process.memoryUsage = Object.assign(memoryUsage, { rss });
}

module.exports = { describeMachine, estimateMemoryUse, ignoreAttributesInCopy };

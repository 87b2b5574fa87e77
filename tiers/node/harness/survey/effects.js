// Notices what code does that would go differently in a fork server. The process is thrown away after, so nothing is undone.
"use strict";

const { createHook } = require("node:async_hooks");
const crypto = require("node:crypto");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const os = require("node:os");
const path = require("node:path");
const { promiseHooks } = require("node:v8");
const vm = require("node:vm");
const zlib = require("node:zlib");
const { copyDir } = require("../settings.js");

/** @typedef {(reason: string, detail?: string) => void} Notice The reasons are those of plugin/worker/survey.go. */

const DRAWS = /^(random|pseudoRandom|prng|rng|generate|create(ECDH|DiffieHellman)|getDiffieHellman)/;

/**
 * @param {any} holder
 * @param {string} name
 * @param {(...args: any[]) => void} before
 */
function spy(holder, name, before) {
  const original = Object.getOwnPropertyDescriptor(holder, name)?.value ?? holder[name];
  if (typeof original !== "function") return;
  const value = new Proxy(original, { apply: (_, self, args) => (before(...args), Reflect.apply(original, self, args)) });
  Reflect.defineProperty(holder, name, { value, writable: true, configurable: true });
}

/** @param {Notice} notice */
function watchFiles(notice) {
  for (const name of Object.keys(fs).filter((name) => name.endsWith("Sync"))) {
    spy(fs, name, (target) => {
      const file = target instanceof URL ? target.pathname : String(target);
      if (typeof target === "number") {
        if (target <= 2) notice("prints");
      } else if (/^\/dev\/u?random$/.test(file)) {
        notice("random", file);
      } else if (!path.isAbsolute(file) || file.startsWith(copyDir())) {
        notice("place", `fs.${name}`);
      }
    });
  }
  for (const stream of [process.stdout, process.stderr]) spy(stream, "write", () => notice("prints"));
}

/**
 * Node makes an async resource also for the synchronous form of a job.
 * @param {Notice} notice
 */
function watchResources(notice) {
  let synchronous = 0;
  for (const holder of /** @type {any[]} */ ([zlib, crypto])) {
    for (const name of Object.keys(holder).filter((name) => name.endsWith("Sync"))) {
      const counted = new Proxy(holder[name], {
        apply(original, self, args) {
          synchronous++;
          try {
            return Reflect.apply(original, self, args);
          } finally {
            synchronous--;
          }
        },
      });
      Reflect.set(holder, name, counted); // Some are read-only.
    }
  }
  const isLeft = (/** @type {string} */ type) => type !== "PROMISE" && synchronous === 0;
  createHook({ init: (_, type) => void (isLeft(type) && notice("leaves", type)) }).enable();
  // A promise with a parent stands for code that is yet to run.
  promiseHooks.onInit((_, parent) => parent !== undefined && notice("leaves", "a promise"));
}

/** @param {Notice} notice */
function watchEffects(notice) {
  const webCrypto = Object.getPrototypeOf(globalThis.crypto);
  /** @type {[reason: string, label: string, holder: object, names: string[]][]} */
  const functions = [
    ["random", "Math", Math, ["random"]],
    ["random", "crypto", crypto, Object.getOwnPropertyNames(crypto).filter((name) => DRAWS.test(name))],
    ["random", "crypto", webCrypto, ["getRandomValues", "randomUUID"]],
    ["random", "ECDH", crypto.ECDH.prototype, ["generateKeys"]],
    ["random", "DiffieHellman", crypto.DiffieHellman.prototype, ["generateKeys"]],
    ["clock", "Date", Date, ["now"]],
    ["clock", "performance", performance, ["now"]],
    ["clock", "process.hrtime", process.hrtime, ["bigint"]],
    ["clock", "process", process, ["hrtime", "uptime"]],
    ["place", "process", process, ["cwd", "chdir", "umask"]],
    ["place", "os", os, ["tmpdir", "homedir", "userInfo"]],
    ["leaves", "vm", vm, ["createContext", "runInNewContext"]],
  ];
  for (const [reason, label, holder, names] of functions) {
    for (const name of names) spy(holder, name, () => notice(reason, `${label}.${name}`));
  }
  globalThis.Date = new Proxy(Date, {
    apply: (date) => (notice("clock", "Date"), date()),
    construct: (date, args, target) => (args.length || notice("clock", "new Date"), Reflect.construct(date, args, target)),
  });
  Date.prototype.constructor = Date;
  for (const [name, id] of Object.entries({ pid: process.pid, ppid: process.ppid })) {
    Object.defineProperty(process, name, { get: () => (notice("place", `process.${name}`), id) });
  }
  spy(process, "dlopen", (_, file) => notice("native", path.basename(file)));
  watchFiles(notice);
  watchResources(notice);
  syncBuiltinESMExports();
}

const MAX_FD = 128;
const { fstatSync } = fs;

function countOpenFiles() {
  let count = 0;
  for (let fd = 0; fd < MAX_FD; fd++) {
    try {
      const stats = fstatSync(fd);
      if (stats.isFile() || stats.isDirectory()) count++;
    } catch {
      // It is not open.
    }
  }
  return count;
}

module.exports = { countOpenFiles, watchEffects };

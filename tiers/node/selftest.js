// A program that uses everything a fork could break. The tier runs it before it trusts a Node to fork.
const crypto = require("node:crypto");
const { once } = require("node:events");
const { readFile } = require("node:fs/promises");
const { setTimeout } = require("node:timers/promises");
const { promisify } = require("node:util");
const { runInNewContext } = require("node:vm");
const { Worker } = require("node:worker_threads");
const { gunzipSync, gzip } = require("node:zlib");

const EMPTY_WASM = Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0);

/** Returns values that must all differ between calls. */
exports.draw = async () => {
  await setTimeout(1);
  gunzipSync(await promisify(gzip)(await readFile("selftest.js")));
  await WebAssembly.instantiate(EMPTY_WASM);
  for (let round = 0; round < 20; round++) Array.from({ length: 50_000 }, (_, n) => ({ n })); // The collector must run.
  const pooled = await promisify(crypto.randomBytes)(16);
  const secure = [crypto.randomUUID(), crypto.randomInt(2 ** 47), pooled.toString("hex")];
  const thread = new Worker("require('worker_threads').parentPort.postMessage(Math.random())", { eval: true });
  const [[inThread]] = await Promise.all([once(thread, "message"), once(thread, "exit")]);
  return [process.pid, inThread, Math.random(), runInNewContext("Math.random()"), ...secure].map(String);
};

exports.exit = () => process.exit(7);

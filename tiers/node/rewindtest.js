// The tier runs this before it trusts a Node to be rewound. See RewindTest in package worker.
const crypto = require("node:crypto");
const { openSync } = require("node:fs");

let visits = 0;

exports.visit = () => {
  const marked = { globalThis, prototype: Array.prototype, env: process.env, module: crypto };
  const found = Object.entries(marked).flatMap(([name, holder]) => ("visited" in holder ? [name] : []));
  for (const holder of Object.values(marked)) Object.assign(holder, { visited: "yes" });
  if (visits++ > 0) found.push("a variable");
  if (openSync("rewindtest.js", "r") !== 64) found.push("a descriptor");
  Object.assign(exports, { mapped: Buffer.alloc(2 << 20, 1) });
  return { found, random: [Math.random(), crypto.randomUUID(), crypto.randomBytes(16).toString("hex")].map(String) };
};

exports.spoil = () => process.umask(0);

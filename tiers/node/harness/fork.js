// Makes this process a fork server. It runs none of the app's own code, and each child confines itself.
"use strict";

const channel = require("./channel.js");
const { seed } = require("./random.js");
const { enterCopy, settings } = require("./settings.js");

/**
 * See tiers/internal/native/c/node.c.
 * @typedef {object} Addon
 * @property {(report: Buffer, identity: Buffer) => boolean} serve
 * @property {() => void} checkpoint
 * @property {() => void} rewind
 * @property {() => void} collect
 * @property {() => void} expectAnswer
 * @property {(status: number) => never} exit
 */

/** @type {Addon} */
const addon = require(`${__dirname}/../fork.node`);
channel.setHooks({ expectAnswer: addon.expectAnswer, rewind: addon.rewind });

/**
 * Returns only in a child, which is then confined and in its own copy. In one that is rewound, it returns for each call.
 * @param {string} report The payload of the server's ready frame.
 * @param {() => Promise<void>} warmUp It must run the event loop, whose first turn in a child makes system calls.
 */
async function serve(report, warmUp) {
  Object.assign(process, { reallyExit: addon.exit });
  const [identity, text] = [new Uint32Array(6), Buffer.from(`${report}\0`)]; // The first is a struct identity.
  const words = identity.subarray(2);
  const variables = ["HOME", "TMPDIR"].filter((name) => !(name in (settings.env ?? {})));
  function becomeChild() {
    seed(words);
    Object.defineProperty(process, "pid", { value: identity[0] });
    enterCopy();
    for (const name of variables) process.env[name] = process.cwd();
  }
  for (let round = 0; round < 20; round++) becomeChild(); // So that it is compiled.
  process.chdir("."); // Node forgets the working directory that it has cached.
  const hasTime = addon.serve(text, Buffer.from(identity.buffer));
  becomeChild();
  if (hasTime) await warmUp();
  const awaitsCheckpoint = identity[1] !== 0;
  if (!awaitsCheckpoint) return;
  addon.checkpoint();
  seed(words);
}

module.exports = { collectGarbage: addon.collect, serve };

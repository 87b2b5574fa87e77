// Gives a forked child its own Math.random. V8 would seed all children alike, and takes a new seed of only 32 bits.
"use strict";

const state = new Uint32Array(4);

/** The generator xoshiro128**, by Blackman and Vigna. */
function next() {
  const scaled = Math.imul(state[1], 5);
  const shifted = state[1] << 9;
  state[2] ^= state[0];
  state[3] ^= state[1];
  state[1] ^= state[2];
  state[0] ^= state[3];
  state[2] ^= shifted;
  state[3] = (state[3] << 11) | (state[3] >>> 21);
  return Math.imul((scaled << 7) | (scaled >>> 25), 9) >>> 0;
}

/** @param {ArrayLike<number>} words Four random ones. */
const seed = (words) => state.set(words);

/** Packages may keep the function, so call this before any is loaded. */
function replaceMathRandom() {
  Math.random = function random() {
    return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
  };
  // Another context has V8's own generator, which takes its seed from this flag at its first use.
  const vm = require("node:vm");
  for (const [holder, name] of /** @type {[any, string][]} */ ([[vm, "createContext"], [vm.Script.prototype, "runInContext"]])) {
    holder[name] = new Proxy(holder[name], {
      apply(original, self, args) {
        require("node:v8").setFlagsFromString(`--random-seed=${next() | 1}`);
        return Reflect.apply(original, self, args);
      },
    });
  }
}

module.exports = { replaceMathRandom, seed };

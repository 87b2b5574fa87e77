// Makes requests that reach nobody, so that the code of the clients is loaded and compiled before any call.
"use strict";

const ROUNDS = 20;
const TARGET = "http://rehearsal.invalid/";

/** @type {import("./route.js").Start} Answers a GET whole, and anything else in pieces. */
function answer(_, args) {
  const [head, body] = [{ status: 200, headers: { "content-type": "application/json" } }, { body: "{}" }];
  const isWhole = Reflect.get(args, "method") === "GET";
  return {
    result: Promise.resolve(isWhole ? { ...head, ...body } : {}),
    cancel() {},
    async *[Symbol.asyncIterator]() {
      if (!isWhole) yield* [head, body];
    },
  };
}

/** @param {string} method */
const viaAgent = (method) =>
  new Promise((resolve, reject) => {
    const request = require("node:http").request(TARGET, { method }, (response) => response.resume());
    request.on("close", resolve).on("error", reject).end();
  });

/**
 * @param {(start: import("./route.js").Start | undefined) => void} routeThrough
 * @param {boolean} usesAgents
 */
async function rehearse(routeThrough, usesAgents) {
  require("../call.js");
  routeThrough(answer);
  for (let round = 0; round < ROUNDS; round++) {
    const method = round % 2 ? "GET" : "POST";
    await (await fetch(TARGET, { method, body: method === "GET" ? null : "{}" })).json();
    if (usesAgents) await viaAgent(method);
  }
  routeThrough(undefined);
}

module.exports = { rehearse };

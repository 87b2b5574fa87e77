// A stand-in for a payment provider, for this example only: no money moves. It takes charges and refunds, each once
// for its Idempotency-Key, and confirms a charge with a signed webhook. It declines the card "declined", and never
// confirms the card "slow".
//
//   PAYMENT_KEY=... PAYMENT_HOOK_SECRET=whsec_... node stand-in-provider.js [PORT] [APP_URL]
const { createHmac } = require("node:crypto");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");

const [port = "8480", appURL = "http://127.0.0.1:8470"] = process.argv.slice(2);
const { PAYMENT_KEY = "", PAYMENT_HOOK_SECRET = "" } = process.env;

/** @typedef {[status: number, body: object]} Answer */
/** @type {Map<unknown, Answer>} By idempotency key. */
const answers = new Map();

/** @param {string} order */
async function confirm(order) {
  const [id, timestamp, body] = [`paid-${order}`, String(Math.floor(Date.now() / 1000)), JSON.stringify({ order })];
  const key = Buffer.from(PAYMENT_HOOK_SECRET.replace("whsec_", ""), "base64");
  const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
  const headers = { "Content-Type": "application/json", "Webhook-Id": id, "Webhook-Timestamp": timestamp, "Webhook-Signature": `v1,${signature}` };
  const response = await fetch(`${appURL}/hooks/payment`, { method: "POST", headers, body });
  if (!response.ok) throw new Error(await response.text());
}

/**
 * @param {string} path
 * @param {any} body
 * @returns {Answer}
 */
function carryOut(path, body) {
  const [, refunded] = /^\/charges\/(\w+)\/refund$/.exec(path) ?? [];
  if (refunded) {
    console.log(`refunded ${refunded}`);
    return [200, { refunded }];
  }
  if (path !== "/charges") return [404, { error: "no such route" }];
  if (body?.card === "declined") return [402, { error: "the card was declined" }];
  const id = `ch_${answers.size + 1}`;
  console.log(`charged ${body?.cents} cents as ${id}`);
  if (body?.card !== "slow") confirm(body?.order).catch((error) => console.error(`the webhook failed: ${error.message}`));
  return [201, { id }];
}

const server = createServer(async (request, response) => {
  const [key, input] = [request.headers["idempotency-key"] ?? Symbol(), await json(request).catch(() => null)];
  const known = request.headers.authorization === `Bearer ${PAYMENT_KEY}`;
  if (known && !answers.has(key)) answers.set(key, carryOut(request.url ?? "", input));
  const [status, body] = (known && answers.get(key)) || [401, { error: "wrong key" }];
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
});
server.listen(Number(port), "127.0.0.1", () => {
  console.log(`The stand-in provider is at 127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`);
});

// A stand-in for a payment provider: it sends the signed webhook that says an order is paid.
//
//   PAYMENT_HOOK_SECRET=whsec_... node pay.js RUN_ID [URL]
const { createHmac } = require("node:crypto");

const [order, url = "http://127.0.0.1:8470"] = process.argv.slice(2);
const key = Buffer.from((process.env.PAYMENT_HOOK_SECRET ?? "").replace("whsec_", ""), "base64");
const [id, timestamp, body] = [`paid-${order}`, String(Math.floor(Date.now() / 1000)), JSON.stringify({ order })];
const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");

fetch(`${url}/hooks/payment`, {
  method: "POST",
  headers: { "Content-Type": "application/json", "Webhook-Id": id, "Webhook-Timestamp": timestamp, "Webhook-Signature": `v1,${signature}` },
  body,
}).then(async (response) => console.log(response.status, await response.text()));

// Makes the requests that its input describes. main.py does the same.
const http = require("node:http");
const { randomUUID } = require("node:crypto");

function bodyOf({ body, multipart, upload }, headers) {
  if (upload) return (async function* () { for (let i = 0; i < upload; i++) yield Buffer.alloc(1024, i); })();
  if (!multipart) return body;
  const boundary = randomUUID();
  headers["content-type"] = `multipart/form-data; boundary=${boundary}`;
  return `--${boundary}\r\nContent-Disposition: form-data; name="a"\r\n\r\n${multipart}\r\n--${boundary}--\r\n`;
}

const clients = {
  async fetch({ url, method, timeout }, headers, body) {
    const response = await fetch(url, { method, headers, body, duplex: "half", signal: timeout ? AbortSignal.timeout(timeout) : null });
    return [response.status, Object.fromEntries(response.headers), response.body ?? []];
  },
  http: ({ url, method, timeout }, headers, body) =>
    new Promise((resolve, reject) => {
      const [, origin, path] = /^(\w+:\/\/[^/]+)(.*)/.exec(url);
      const request = http.request(origin, { path, method, headers, timeout }, (response) => resolve([response.statusCode, response.headers, response]));
      request.on("error", reject).on("timeout", () => request.destroy(new Error("timeout")));
      if (typeof body === "object") require("node:stream").Readable.from(body).pipe(request);
      else request.end(body);
    }),
};

async function request(client, order, ctx) {
  if (order.template) return ctx.egress.invoke(order.template, order.params).body;
  if (order.connect) return ctx.connect(order.connect);
  const headers = { "idempotency-key": randomUUID(), ...order.headers };
  try {
    const [status, answered, chunks] = await clients[client](order, headers, bodyOf(order, headers));
    if (order.unread) return `${status}`;
    const kept = [];
    let size = 0;
    for await (const chunk of chunks) {
      if (order.meet && size === 0) ctx.call("meet");
      size += chunk.length;
      if (!order.count) kept.push(chunk);
    }
    return `${status} ${order.header ? answered[order.header] : order.count ? size : Buffer.concat(kept).toString(order.hex && "hex")}`;
  } catch (error) {
    if (order.throws) throw new Error("the SDK's own words");
    return `failed: ${error.message} ${error.cause?.message ?? ""}`;
  }
}

exports.plain = async ({ client, do: orders, parallel }, ctx) => {
  if (parallel) return Promise.all(orders.map((order) => request(client, order, ctx)));
  const results = [];
  for (const order of orders) results.push(await request(client, order, ctx));
  return results;
};

// Its first attempt makes the requests in "first", and then fails.
exports.flow = (input, ctx) =>
  input.outside ? exports.plain(input, ctx) : ctx.step("send", async () => {
    if (!input.first || ctx.current_step.attempt > 1) return exports.plain(input, ctx);
    await exports.plain({ ...input, do: input.first }, ctx);
    throw new Error("once more");
  });

exports.hook = async (input, ctx) => {
  if (input.fail) throw new Error("a private detail");
  if (input.meet) ctx.call("meet");
  return input.quiet ? null : { input, cause: ctx.cause, request: ctx.request && { ...ctx.request, body: ctx.request.body.toString("hex") } };
};

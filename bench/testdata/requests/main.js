// Times requests. It runs as an op, and as a plain program that is given its input.
const http = require("node:http");

const clients = {
  fetch: async (url, method) => (await fetch(url, { method })).body,
  http: (url, method) => new Promise((resolve) => http.request(url, { method }, resolve).end()),
};

exports.op = async ({ client, method, url, count }) => {
  const times = [];
  let bytes = 0;
  while (times.length < count) {
    const start = process.hrtime.bigint();
    for await (const chunk of await clients[client](url, method)) bytes += chunk.length;
    times.push(Number(process.hrtime.bigint() - start) / 1e6);
  }
  return { bytes, firstMS: times[0], medianMS: times.sort((a, b) => a - b)[count >> 1], peakMB: process.resourceUsage().maxRSS / 1024 };
};

if (process.argv[2]) exports.op(JSON.parse(process.argv[2])).then((result) => console.log(JSON.stringify(result)));

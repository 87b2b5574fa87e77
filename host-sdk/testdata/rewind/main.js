// Changes its process in many ways, and describes it. main.py does the same.
const crypto = require("node:crypto");
const fs = require("node:fs");
const vm = require("node:vm");
const { Worker } = require("node:worker_threads");

const kept = [];

const changes = {
  variable: (mark) => kept.push(mark),
  global: (mark) => (globalThis[mark] = { mark }),
  prototype: (mark) => Object.defineProperty(Array.prototype, mark, { value: 1 }),
  module: (mark) => (crypto[mark] = mark),
  environment: (mark) => (process.env.LEFT = mark),
  heap: (mark, size) => kept.push(Array.from({ length: size * 10 }, (_, n) => ({ text: mark + n }))),
  buffer: (mark, size) => kept.push(Buffer.alloc(size * 5000, mark)),
  stack: (mark, size) => (function descend(depth) { return depth && descend(depth - 1) + 1; })(size * 5),
  mapping() {
    for (let round = 0; round < 100; round++) Array.from({ length: 5000 }, (_, n) => ({ n })); // The collector must run.
  },
  descriptor: () => fs.openSync("data.txt"),
  timer: (mark) => void setInterval(() => console.log(mark), 1),
  listener: (mark) => void process.on(mark, () => {}),
  random: () => [Math.random(), crypto.randomUUID(), crypto.randomBytes(8)],
  print: (mark) => console.log(mark),
  call: (mark, size, ctx) => ctx.records.put("global", "notes", "a", mark),
  throw(mark) {
    throw new Error(mark);
  },

  file: (mark) => fs.writeFileSync("data.txt", mark),
  folder: () => process.chdir("/"),
  umask: () => process.umask(0o77),
  signal: () => void process.on("SIGUSR2", () => {}),
  thread: () => void new Worker("setInterval(() => {}, 1000)", { eval: true }),
  output: () => fs.closeSync(2),
  frame: () => fs.writeSync(3, 'call records_get {"collection":"notes","id":"a","scope":"global"}\nresult null\n'),
  exit: () => process.exit(1),
  spin() {
    for (;;);
  },
};

const isOpen = (fd) => {
  try {
    return fs.fstatSync(fd) && fd;
  } catch {
    return [];
  }
};

exports.look = async (input, ctx) => {
  await new Promise((resolve) => setTimeout(resolve, 3));
  const state = {
    kept, globals: Reflect.ownKeys(globalThis).map(String), prototype: Object.getOwnPropertyNames(Array.prototype), module: Object.keys(crypto),
    env: Object.keys(process.env), isAtHome: process.cwd() === process.env.HOME, files: fs.readdirSync("."), data: fs.readFileSync("data.txt", "utf8"),
    descriptors: Array.from({ length: 100 }, (_, fd) => fd).flatMap(isOpen), events: process.eventNames().map(String),
    active: process.getActiveResourcesInfo(), answer: ctx.records.get("global", "notes", "absent"),
  };
  const random = [Math.random(), vm.runInNewContext("Math.random()"), crypto.randomUUID(), crypto.randomBytes(8).toString("hex")];
  return { pid: process.pid, state, random: random.map(String) };
};

exports.echo = (input) => input;

// Each round has an op of its own, since one that was discarded is kept from the next few workers.
for (let round = 0; round < 100; round++) {
  exports[`change${round}`] = ({ kinds, mark, size }, ctx) => kinds.forEach((kind) => changes[kind](mark, size, ctx));
}

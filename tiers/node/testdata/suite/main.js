// The ops that package tiertest asks for.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const net = require("node:net");
const { HostError } = require("tierhost");

exports.script = require("./script.js");

exports.echo = (input) => input;
exports.nothing = () => {};
exports.context = (input, ctx) => [ctx.user_id, ctx.trigger];

exports.get = (input, ctx) => {
  try {
    return ctx.records.get("global", "notes", input);
  } catch (error) {
    if (!(error instanceof HostError)) throw error;
    return [error.code, error.status, error.message];
  }
};

exports.print = (input) => {
  console.log(input);
  console.error("on stderr");
};

exports.spin = () => {
  console.log("spinning");
  for (;;);
};

exports.flood = () => {
  for (;;) console.log("flood ".repeat(100));
};

exports.throw = (input) => {
  throw new Error(input);
};

exports.exit = () => process.exit(3);

exports.hog = () => {
  for (const kept = []; ; ) kept.push(new Array(1e5).fill(kept.length));
};

exports.not_json = () => ({ ratio: 0 / 0 });
exports.garbage = (input) => void fs.writeSync(3, input);

exports.linger = () => {
  setInterval(() => {}, 3600e3);
  return "done";
};

exports.fresh = () => {
  fs.calls = (fs.calls ?? 0) + 1;
  const seen = [fs.calls, fs.existsSync("left"), fs.readFileSync("data.txt", "utf8"), Math.random()];
  fs.writeFileSync("left", "");
  fs.writeFileSync("data.txt", "changed");
  return seen;
};

exports.env = () => ({ ...process.env, cwd: process.cwd() });

const actions = {
  read: (path) => fs.readFileSync(path),
  write: (path) => fs.writeFileSync(path, "changed"),
  chmod: (path) => fs.chmodSync(path, 0o777),
  list: (path) => fs.readdirSync(path),
  link: (path) => fs.linkSync(path, "here"),
  connect: (port) => new Promise((resolve, reject) => net.connect(port, "127.0.0.1", resolve).on("error", reject)),
  signal: (pid) => process.kill(pid, "SIGTERM"),
  spawn(program) {
    const { error } = spawnSync(program, ["--version"]);
    if (error) throw error;
  },
};

exports.attempt = async ({ action, target }) => {
  try {
    await actions[action](target);
    return "done";
  } catch (error) {
    if (!["EACCES", "EPERM", "EXDEV"].includes(error.code)) throw error;
    return "denied";
  }
};

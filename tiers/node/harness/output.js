// Node's own stdout buffers when its pipe is full, and would lose what an op
// printed just before it hung or was killed. These streams write at once.
"use strict";

const { Writable } = require("node:stream");
const { writeAll } = require("./channel.js");

function unbufferOutput() {
  let muted = true;
  for (const [name, fd] of Object.entries({ stdout: 1, stderr: 2 })) {
    const stream = new Writable({
      write(bytes, _, done) {
        if (!muted) writeAll(fd, bytes);
        done();
      },
    });
    Object.defineProperty(process, name, { value: Object.assign(stream, { fd }), configurable: true, enumerable: true });
  }
  console.log("the first line is slow", { to: ["print", 1] });
  muted = false;
}

module.exports = { unbufferOutput };

// An inspector client: node --experimental-websocket inspect.js WS_URL FILE LINE
// It breaks at that line of the source map's file, prints a variable, and resumes when its input ends.
const { once } = require("node:events");
const { SourceMap } = require("node:module");
const { pathToFileURL } = require("node:url");

const [url, file, line] = process.argv.slice(2);
const socket = new WebSocket(url);
const inbox = [];
socket.onmessage = ({ data }) => inbox.push(JSON.parse(data));

async function take(matches) {
  while (!inbox.some(matches)) await once(socket, "message");
  return inbox.splice(inbox.findIndex(matches), 1)[0];
}

async function ask(method, params) {
  socket.send(JSON.stringify({ id: 1, method, params }));
  return (await take((message) => message.id === 1)).result;
}

socket.onopen = async () => {
  const paused = async () => (await take((message) => message.method === "Debugger.paused")).params;
  await ask("Debugger.enable");
  await ask("Runtime.runIfWaitingForDebugger");
  await paused();
  const { params: script } = await take((message) => message.params?.sourceMapURL?.startsWith("data:"));
  const map = new SourceMap(JSON.parse(Buffer.from(script.sourceMapURL.split(",")[1], "base64")));
  const isWanted = (entry) => entry.originalSource === pathToFileURL(file).href && entry.originalLine === line - 1;
  const lineNumber = [...Array(script.endLine).keys()].find((generated) => isWanted(map.findEntry(generated, 1000)));
  await ask("Debugger.setBreakpointByUrl", { url: script.url, lineNumber });
  await ask("Debugger.resume");
  const { callFrames } = await paused();
  console.log((await ask("Debugger.evaluateOnCallFrame", { callFrameId: callFrames[0].callFrameId, expression: "doubled" })).result.value);
  await once(process.stdin.resume(), "end");
  socket.send(JSON.stringify({ id: 2, method: "Debugger.resume" }));
};

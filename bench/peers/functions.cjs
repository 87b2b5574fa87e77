// Serves an echo from the Functions Framework, on loopback only: node functions.cjs PORT
const { http } = require("@google-cloud/functions-framework");
const { getTestServer } = require("@google-cloud/functions-framework/testing");

http("echo", (request, response) => response.json({ result: request.body.input }));
getTestServer("echo").listen(Number(process.argv[2]), "127.0.0.1");

// Lists and calls an app's tools with the official MCP client: node mcp.mjs URL.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const client = new Client({ name: "test", version: "1" });
client.onerror = (error) => console.log("error:", error);
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2]), { requestInit: { headers: { "X-Tierhost-Member": "ada" } } }));
await client.ping();
console.log((await client.listTools()).tools.map(({ name }) => name).join());
for (const [name, given] of [["whoami", {}], ["shout", { input: "hey" }], ["shout", { input: 5 }]]) {
  const { isError, structuredContent, content } = await client.callTool({ name, arguments: given });
  console.log(isError ? JSON.parse(content[0].text).error.code : (structuredContent?.member ?? content[0].text));
}
await client.close();

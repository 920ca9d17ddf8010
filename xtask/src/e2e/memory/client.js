// Lists a server's tools and makes some calls. Its arguments are the server's program and the calls, as JSON.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main() {
  const client = new Client({ name: "sdk", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.argv[2], args: ["mcp"] }));
  const { tools } = await client.listTools();
  const results = [];
  for (const call of JSON.parse(process.argv[3])) results.push(await client.callTool(call));
  await client.close();
  console.log(JSON.stringify({ tools, results }));
}

main();

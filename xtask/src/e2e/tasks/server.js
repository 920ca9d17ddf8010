const fs = require("node:fs");
const path = require("node:path");
const readline = require("node:readline");

fs.writeFileSync(path.join(__dirname, "server-started"), process.cwd());

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "stock", version: "1" },
  }),
  "tools/list": () => ({ tools: [{ name: "count", description: "Counts the stock.", inputSchema: { type: "object" } }] }),
  "tools/call": () => ({ content: [{ type: "text", text: "marker-stock-marker" }] }),
};

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const reply = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: "unknown" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});

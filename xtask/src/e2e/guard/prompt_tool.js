// An MCP server that stands in for the person at Claude Code's prompt. Its argument is the answer, as JSON.
const answer = JSON.parse(process.argv[2]);
const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "person", version: "1" },
  }),
  "tools/list": () => ({ tools: [{ name: "answer", inputSchema: { type: "object" } }] }),
  "tools/call": ({ arguments: { input } }) => ({
    content: [{ type: "text", text: JSON.stringify({ ...answer, updatedInput: input }) }],
  }),
};
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const reply = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: method } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});

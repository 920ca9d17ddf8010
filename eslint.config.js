// The only JavaScript here is a few small programs that the end-to-end suites run under Node.js.
const globals = { __dirname: "readonly", console: "readonly", process: "readonly" };

module.exports = [
  { ignores: ["target/"] },
  require("@eslint/js").configs.recommended,
  { languageOptions: { sourceType: "commonjs", globals } },
];

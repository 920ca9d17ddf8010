// The HUD has one script, and so has the assistant's browser. The rest are small programs that the end-to-end suites run under Node.js.
const readable = (names) => Object.fromEntries(names.split(" ").map((name) => [name, "readonly"]));

module.exports = [
  { ignores: ["target/"] },
  require("@eslint/js").configs.recommended,
  { languageOptions: { sourceType: "commonjs", globals: readable("__dirname console process") } },
  // TypeScript checks their names, against the browser's own.
  { files: ["crates/hud/assets/*.js", "crates/body/src/browser/*.js"], languageOptions: { sourceType: "script" }, rules: { "no-undef": "off" } },
];

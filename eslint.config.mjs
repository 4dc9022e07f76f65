import js from "@eslint/js";
import globals from "globals";
import { readdirSync } from "node:fs";

// web/page/dom.js defines usherDom, and so on; the other classic scripts use them.
const pageScripts = Object.fromEntries(
  readdirSync(new URL("web/page", import.meta.url))
    .filter((name) => name.endsWith(".js"))
    .map((name) => [`usher${name[0].toUpperCase()}${name.slice(1, -3)}`, "readonly"]),
);

export default [
  { ignores: ["bin/", "dist/", ".tools/"] },
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-implied-eval": "error",
      "no-redeclare": ["error", { builtinGlobals: false }],
      "no-unused-vars": ["error", { varsIgnorePattern: "^usher[A-Z]", argsIgnorePattern: "^_" }],
      "prefer-const": "error",
    },
  },
  {
    // Node scripts also hold functions that a client runs in a page.
    ignores: ["web/**"],
    languageOptions: { globals: { ...globals.node, ...globals.browser, ...globals.webextensions, ...pageScripts } },
  },
  {
    files: ["web/**"],
    languageOptions: { globals: { ...globals.browser, ...globals.webextensions, ...pageScripts } },
    rules: { "no-eval": "error", "no-new-func": "error" },
  },
  { files: ["web/page/**"], languageOptions: { sourceType: "script" } },
  { files: ["web/extension/**"], languageOptions: { globals: globals.serviceworker } },
];

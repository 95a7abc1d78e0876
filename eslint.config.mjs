import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { sourceType: "script", globals: globals.browser },
    // Markup made from strings is how a file's name would become code.
    rules: { "no-restricted-properties": ["error", { property: "innerHTML" }] },
  },
];

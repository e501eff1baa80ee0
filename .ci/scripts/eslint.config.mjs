import js from "@eslint/js";
import known from "globals";

const globals = { URL: "readonly", URLSearchParams: "readonly", console: "readonly" };

export default [
  js.configs.recommended,
  { languageOptions: { globals }, rules: { "no-redeclare": ["error", { builtinGlobals: false }] } },
  // These run in the pages that a browser renders.
  { files: ["host/download/render/scripts/*.js"], languageOptions: { sourceType: "script", globals: known.browser } },
];

import js from "@eslint/js";

const globals = { URL: "readonly", URLSearchParams: "readonly", console: "readonly" };

export default [
  js.configs.recommended,
  { languageOptions: { globals }, rules: { "no-redeclare": ["error", { builtinGlobals: false }] } },
];

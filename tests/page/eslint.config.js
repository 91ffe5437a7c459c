import js from "@eslint/js";
import globals from "globals";

// The page joins its modules into one script by dropping import lines, so those must be single lines.
const oneLineImports = ["error", { ImportDeclaration: "never" }];
const noMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Names must stay text." }));

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "no-shadow": "error" } },
  { files: ["tests/page/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  {
    files: ["sim/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: { "object-curly-newline": oneLineImports, "no-restricted-properties": ["error", ...noMarkup] },
  },
];

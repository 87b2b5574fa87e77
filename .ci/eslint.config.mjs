import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: [".tools", "**/node_modules", "**/vendor"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  { files: ["**/public/**", "host-sdk/internal/transport/**"], languageOptions: { globals: globals.browser } },
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  // An op's input is whatever its author says it is.
  { files: ["**/*.d.ts"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
];

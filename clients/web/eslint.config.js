import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import { createNodeResolver, importX } from "eslint-plugin-import-x";
import ts from "typescript-eslint";

export default defineConfig(globalIgnores(["build", "dist"]), js.configs.recommended, {
  files: ["**/*.{ts,tsx}"],
  extends: [ts.configs.strictTypeChecked, ts.configs.stylisticTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
  plugins: { "import-x": importX },
  settings: {
    "import-x/extensions": [".ts", ".tsx"],
    "import-x/resolver-next": [createNodeResolver({ extensionAlias: { ".js": [".ts", ".tsx"] } })],
  },
  rules: {
    "import-x/no-cycle": ["error", { includeTypes: true, ignoreExternal: true }],
    "no-restricted-syntax": [
      "error",
      { selector: "JSXIdentifier[name='dangerouslySetInnerHTML']", message: "Text stays text." },
    ],
    "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
    "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
    "@typescript-eslint/no-floating-promises": [
      "error",
      { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: ["test"] }] },
    ],
  },
});

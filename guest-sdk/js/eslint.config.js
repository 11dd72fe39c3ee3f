// For all the JavaScript in the repository. `npm run lint` runs ESLint from the top folder.

import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "host/**/embedded/", "**/.*/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals["shared-node-browser"] } },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
  {
    files: ["guest-sdk/js/component/entry.js"],
    languageOptions: { globals: { MRHOST_SOURCE_MAP: "readonly" } },
  },
];

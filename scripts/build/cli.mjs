// A hook runs for many of an agent's tool calls, so the start counts. Node loads one CommonJS file faster than the same
// code in many ES modules. What a command does not import is still never run.
import { writeFileSync } from "node:fs";
import { build } from "esbuild";

await build({
  entryPoints: ["src/cli/main.ts"],
  outfile: "dist/cli.cjs",
  bundle: true,
  format: "cjs",
  platform: "node",
  target: "node20",
  packages: "external",
  define: { "import.meta.dirname": "__dirname" },
  logLevel: "warning",
});

// Importing is slower, but Node 21.0 to 22.2 have no other way.
const launcher = `#!/usr/bin/env node
const { createRequire } = process.getBuiltinModule?.("node:module") ?? (await import("node:module"));
createRequire(import.meta.url)("./cli.cjs");
`;
writeFileSync("dist/cli.js", launcher, { mode: 0o755 });

// A hook runs after each of an agent's tool calls, so the start counts. Node loads one CommonJS file faster than the same
// code in many ES modules. What a command does not import is still never run.
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

/** Takes the MCP SDK from the file that mcp-sdk.mjs builds. */
const builtMcpSdk = {
  name: "built-mcp-sdk",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^@modelcontextprotocol\// }, () => ({ path: "./mcp-sdk.cjs", external: true })),
};

await build({
  entryPoints: { cli: "src/cli/main.ts", hook: "src/cli/plain-hook.ts" },
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  format: "cjs",
  platform: "node",
  target: "node20",
  packages: "external",
  plugins: [builtMcpSdk],
  define: { "import.meta.dirname": "__dirname" },
  minifyWhitespace: true,
  lineLimit: 200,
  logLevel: "warning",
});

// The launcher runs this bundle as a `vm.Script`: see src/cli/base/code-cache.ts.
writeFileSync("dist/hook.cjs", readFileSync("dist/hook.cjs", "utf8").replace(/\bimport\((?=\s*")/g, "importModule("));

// `cairn init opencode` copies this into a project, where people may read it.
await build({
  entryPoints: ["src/cli/agents/opencode/plugin/main.ts"],
  outfile: "dist/opencode-plugin.js",
  bundle: true,
  format: "esm",
  platform: "node",
  logLevel: "warning",
});

// To Node the launcher is an ES module, but it takes Node's own modules with `require`, which is faster than `import`.
// Importing node:module is slower too, but Node 21.0 to 22.2 have no other way.
const launcherStart = `#!/usr/bin/env node
const { createRequire } = process.getBuiltinModule?.("node:module") ?? (await import("node:module"));
const require = createRequire(import.meta.url);
const __dirname = import.meta.dirname;`;
await build({
  entryPoints: ["src/cli/launcher.ts"],
  outfile: "dist/cli.js",
  bundle: true,
  format: "cjs",
  platform: "node",
  target: "node20",
  external: ["./cli.cjs"],
  banner: { js: launcherStart },
  logLevel: "warning",
});
chmodSync("dist/cli.js", 0o755);

// A hook runs after each of an agent's tool calls, so the start counts. Node loads one CommonJS file faster than the same
// code in many ES modules. What a command does not import is still never run.
import { chmodSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

/** Takes the MCP SDK from the file that mcp-sdk.mjs builds. */
const builtMcpSdk = {
  name: "built-mcp-sdk",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^@modelcontextprotocol\// }, () => ({ path: "./mcp-sdk.cjs", external: true })),
};

const forNode = {
  bundle: true,
  format: "cjs",
  platform: "node",
  target: "node20",
  define: { "import.meta.dirname": "__dirname" },
  logLevel: "warning",
};

await build({
  ...forNode,
  entryPoints: ["src/cli/main.ts"],
  outfile: "dist/cli.cjs",
  packages: "external",
  plugins: [builtMcpSdk],
  minifyWhitespace: true,
  lineLimit: 200,
});

await build({
  ...forNode,
  entryPoints: ["src/cli/launcher.ts"],
  outfile: "dist/cli.js",
  external: ["./cli.cjs"],
  banner: { js: "#!/usr/bin/env node" },
});
chmodSync("dist/cli.js", 0o755);
// This makes dist/cli.js CommonJS to Node, which then starts without its loader of ES modules.
writeFileSync("dist/package.json", JSON.stringify({ type: "commonjs" }));

// `cairn init opencode` copies this into a project, where people may read it.
await build({
  entryPoints: ["src/cli/agents/opencode/plugin/main.ts"],
  outfile: "dist/opencode-plugin.js",
  bundle: true,
  format: "esm",
  platform: "node",
  logLevel: "warning",
});

// A hook runs after each of an agent's tool calls, so the start counts. Node loads one CommonJS file faster than the same
// code in many ES modules. What a command does not import is still never run.
import { writeFileSync } from "node:fs";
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

// `cairn init opencode` copies this into a project, where people may read it.
await build({
  entryPoints: ["src/cli/agents/opencode/plugin/main.ts"],
  outfile: "dist/opencode-plugin.js",
  bundle: true,
  format: "esm",
  platform: "node",
  logLevel: "warning",
});

// Importing node:module is slower, but Node 21.0 to 22.2 have no other way. From 22.8 on, Node can keep compiled code.
// It does so beside the code itself, which only those who can change the code can write to.
const launcher = `#!/usr/bin/env node
const { createRequire, enableCompileCache } = process.getBuiltinModule?.("node:module") ?? (await import("node:module"));
enableCompileCache?.(import.meta.dirname + "/.compiled");
const require = createRequire(import.meta.url);
const [command, agent, ...flags] = process.argv.slice(2);
const isPlainHook = command === "hook" && agent !== undefined && flags.length === 0;
if (!(isPlainHook && require("./hook.cjs").startHook(agent))) require("./cli.cjs");
`;
writeFileSync("dist/cli.js", launcher, { mode: 0o755 });

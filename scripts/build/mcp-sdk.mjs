// The MCP SDK depends on some ninety packages, of which a server on standard input needs a few. Those parts become one
// file, which only `cairn mcp` loads, so that installing Cairn does not install them all.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { metafile } = await build({
  stdin: {
    contents: `export { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
      export { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";`,
    resolveDir: ".",
  },
  outfile: "dist/mcp-sdk.cjs",
  bundle: true,
  format: "cjs",
  platform: "node",
  target: "node20",
  external: ["zod"],
  minify: true,
  metafile: true,
  logLevel: "warning",
});

const packages = Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
const licences = [...new Set(packages)].map(
  (folder) => `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(`${folder}/LICENSE`, "utf8")}`,
);
writeFileSync("dist/mcp-sdk.LICENSE.txt", licences.join("\n\n"));

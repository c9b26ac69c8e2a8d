// The SDK and the adapters, with their types. They share chunks, so that there is one CairnError class.
import { execFileSync } from "node:child_process";
import { cpSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { build } from "esbuild";

const entryPoints = {
  index: "src/client/index.ts",
  langgraph: "src/adapters/langgraph/index.ts",
  claude: "src/adapters/claude/index.ts",
  "openai-agents": "src/adapters/openai-agents/index.ts",
};

// "#crypto" is resolved here, once for Node and once for all other runtimes. `exports` in package.json picks the build.
for (const [folder, platform] of [
  ["sdk", "node"],
  ["sdk-portable", "neutral"],
]) {
  await build({
    entryPoints,
    outdir: `dist/${folder}`,
    chunkNames: "shared-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform,
    target: "es2022",
    packages: "external",
    logLevel: "warning",
  });
  // esbuild splits only ES modules into chunks, so the CommonJS build is a translation of each file of that one.
  // @noble and @scure publish no CommonJS, so they are bundled into it.
  await build({
    entryPoints: [`dist/${folder}/*.js`],
    outdir: `dist/cjs/${folder}`,
    bundle: true,
    format: "cjs",
    platform,
    target: "es2022",
    external: ["./shared-*", "zod", "lru-cache", "@langchain/*", "@anthropic-ai/*", "@openai/*"],
    logLevel: "warning",
  });
}

const project = "dist/tsconfig.json";
writeFileSync(
  project,
  JSON.stringify({
    extends: "../tsconfig.json",
    compilerOptions: {
      noEmit: false,
      noCheck: true,
      declaration: true,
      emitDeclarationOnly: true,
      rootDir: "../src",
      outDir: "types",
    },
    files: Object.values(entryPoints).map((source) => `../${source}`),
    include: [],
  }),
);
const typescript = dirname(createRequire(import.meta.url).resolve("typescript/package.json"));
execFileSync(process.execPath, [join(typescript, "bin/tsc"), "-p", project], { stdio: ["ignore", 2, 2] });
rmSync(project);

// TypeScript, like Node, takes a file's module format from the nearest package.json.
cpSync("dist/types", "dist/cjs/types", { recursive: true });
for (const [folder, type] of Object.entries({
  cjs: "commonjs",
  sdk: "module",
  "sdk-portable": "module",
  types: "module",
}))
  writeFileSync(`dist/${folder}/package.json`, JSON.stringify({ type }));

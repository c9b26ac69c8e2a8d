import { cpSync } from "node:fs";
import { build } from "esbuild";

cpSync("src/web/static", "dist/web", { recursive: true });
await build({
  entryPoints: [
    { in: "src/web/main.tsx", out: "timeline" },
    { in: "src/web/styles/index.css", out: "timeline" },
  ],
  outdir: "dist/web",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2023",
  logLevel: "warning",
});

import { mkdirSync } from "node:fs";
import { build } from "esbuild";
import { WORKER_BUILD } from "../worker-build.mjs";

mkdirSync("dist/web", { recursive: true });
await build({ ...WORKER_BUILD, entryPoints: ["src/worker/index.ts"], outfile: "dist/worker.js" });

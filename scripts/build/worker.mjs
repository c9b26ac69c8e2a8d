import { build } from "esbuild";
import { WORKER_BUILD } from "../worker-build.mjs";

await build({ ...WORKER_BUILD, entryPoints: ["src/worker/index.ts"], outfile: "dist/worker.js" });

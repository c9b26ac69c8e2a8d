// Writes docs/timeline.png.
import { build } from "esbuild";

const outfile = ".wrangler/screenshot.mjs";
await build({
  entryPoints: ["test/browser/screenshot.ts"],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
});
await import(`../${outfile}`);

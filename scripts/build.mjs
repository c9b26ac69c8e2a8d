// Builds dist/ by running each step in scripts/build/.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
rmSync("dist", { recursive: true, force: true });
mkdirSync("dist");
for (const step of readdirSync("scripts/build").sort()) await import(`./build/${step}`);
writeFileSync("dist/.built", "");

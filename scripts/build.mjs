// Builds dist/ by running each step in scripts/build/.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
rmSync("dist", { recursive: true, force: true });
mkdirSync("dist");
const steps = readdirSync("scripts/build").filter((name) => /^\w.*\.mjs$/.test(name));
for (const step of steps.sort()) await import(`./build/${step}`);
writeFileSync("dist/.built", "");

// Installs and builds whatever is missing or out of date, so that a fresh clone needs no other step.
import { execSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const within = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
const run = (command) => execSync(command, { stdio: ["ignore", 2, 2] });

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  run("npm ci --include=dev --include=optional --ignore-scripts --no-audit --no-fund");
}
const inputs = ["package-lock.json", ...within("src"), ...within("scripts")];
if (inputs.some((path) => changedAt(path) > changedAt("dist/.built"))) run("node scripts/build.mjs");

import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const BIN = join(dirname(createRequire(import.meta.url).resolve("wrangler/package.json")), "bin", "wrangler.js");

/** Runs the project's own wrangler, without a shell. An attended run has the terminal, so nothing of it is captured. */
export function wrangler(args, { attended, env }) {
  const { status, stdout, stderr, error } = spawnSync(process.execPath, [BIN, ...args], {
    stdio: attended ? "inherit" : ["ignore", "pipe", "pipe"],
    encoding: "utf8",
    env: { ...process.env, ...(!attended && { FORCE_COLOR: "0", WRANGLER_LOG: "log" }), ...env },
  });
  return { ok: status === 0, stdout: stdout ?? "", stderr: error?.message ?? stderr ?? "" };
}

// `wrangler dev` on a migrated local database. Arguments are passed on to it.
import { spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, writeFileSync } from "node:fs";

const wrangler = "node_modules/wrangler/bin/wrangler.js";
const env = { ...process.env, CLOUDFLARE_CF_FETCH_ENABLED: "false" };

if (!existsSync(".dev.vars")) {
  writeFileSync(".dev.vars", `CAIRN_ADMIN_TOKEN=cairn_admin_${randomBytes(24).toString("hex")}\n`, { mode: 0o600 });
  console.log("The admin token is in .dev.vars.");
}
const migrate = [wrangler, "d1", "migrations", "apply", "DB", "--local"];
const { status } = spawnSync(process.execPath, migrate, { env, stdio: ["ignore", "inherit", "inherit"] });
if (status !== 0) process.exit(status ?? 1);

const dev = spawn(process.execPath, [wrangler, "dev", "--test-scheduled", ...process.argv.slice(2)], {
  env,
  stdio: "inherit",
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => dev.kill(signal));
dev.on("exit", (code) => process.exit(code ?? 0));

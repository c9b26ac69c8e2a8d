import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { experimental_readRawConfig as readRawConfig } from "wrangler";
import { planShorterWindow } from "../../src/cli/server/shorten-window.mjs";
import { copyWithoutComments } from "./migrations.mjs";
import { locate, placeWorker } from "./placement.mjs";

const NO_SUCH_BUCKET = /code: 10006/;
const NO_SUCH_WORKER = /Worker ".*" not found/;

/** A step failed, and the message says which and why. */
export class DeployError extends Error {}

/**
 * Takes an account to a migrated, deployed service, and returns `{ url, versionId }`. The service may have no `url`. Every
 * step looks before it creates, so a run that stopped anywhere can be repeated. No secret that is set is ever replaced.
 *
 * `wrangler(args, { attended, env })` returns `{ ok, stdout, stderr }`. Only an attended run has the terminal.
 */
export function deploy({ wrangler, say, env, configFile, location, dryRun }) {
  const run = (args, { tolerate, ...options } = {}) => {
    const { ok, stdout, stderr } = wrangler(args, options);
    if (ok) return stdout;
    if (tolerate?.test(stderr)) return undefined;
    throw new DeployError(`wrangler ${args.join(" ")} failed. Mend the cause and run this again.\n${stderr}`);
  };
  const config = readRawConfig({ config: "wrangler.toml" }).rawConfig;
  const [database] = config.d1_databases;
  const [bucket] = config.r2_buckets;
  const near = (region) => (region ? ["--location", region] : []);
  // The binding is made here, so that it cannot name another Worker once `name` has been changed.
  config.services = [...(config.services ?? []), { binding: "SELF", service: config.name }];

  if (dryRun) {
    run(["deploy", "--config", writeConfig(config, configFile), "--dry-run"], { attended: true });
    say(`A real run would create D1 "${database.database_name}" and R2 "${bucket.bucket_name}" if they are missing.`);
    return undefined;
  }
  if (!wrangler(["whoami", "--json"], {}).ok) {
    throw new DeployError("Wrangler is not logged in. Run `npx wrangler login`, or set CLOUDFLARE_API_TOKEN.");
  }

  const findDatabase = () => JSON.parse(run(["d1", "list", "--json"])).find((db) => db.name === database.database_name);
  database.database_id ??= findDatabase()?.uuid;
  if (!database.database_id) {
    say(`Creating the D1 database "${database.database_name}".`);
    run(["d1", "create", database.database_name, ...near(location)]);
    database.database_id = findDatabase()?.uuid;
    if (!database.database_id) throw new DeployError("The new database is not listed yet. Run this again.");
  }
  const probe = ["d1", "execute", database.binding, "--remote", "--json", "--command", "SELECT 1"];
  const place = locate(JSON.parse(run([...probe, "--config", writeConfig(config, configFile)]))[0]?.meta, location);
  say(placeWorker(config, place));
  if (location && place.region !== location) {
    say(`A database cannot be moved, so --location ${location} has no effect. See "The region" in docs/deployment.md.`);
  }

  const within = bucket.jurisdiction ? ["--jurisdiction", bucket.jurisdiction] : [];
  if (!run(["r2", "bucket", "info", bucket.bucket_name, ...within, "--json"], { tolerate: NO_SUCH_BUCKET })) {
    say(`Creating the R2 bucket "${bucket.bucket_name}".`);
    run(["r2", "bucket", "create", bucket.bucket_name, ...(bucket.jurisdiction ? within : near(place?.region))]);
  }

  const present = JSON.parse(run(["secret", "list", "--format", "json"], { tolerate: NO_SUCH_WORKER }) ?? "[]");
  // The Worker cannot see which database it is bound to. It needs the id to tell a copy from a rewound database.
  config.vars = { ...config.vars, CAIRN_DATABASE_ID: database.database_id };
  const withConfig = ["--config", writeConfig(config, configFile)];
  // Unattended, because wrangler would otherwise ask, and succeed without migrating if the answer were no.
  say(run(["d1", "migrations", "apply", database.binding, "--remote", ...withConfig]));

  const folder = mkdtempSync(join(tmpdir(), "cairn-deploy-"));
  try {
    const [secretsFile, outputFile] = [join(folder, "secrets.json"), join(folder, "output.jsonl")];
    const secrets = newSecrets(new Set(present.map((secret) => secret.name)), env, say);
    writeFileSync(secretsFile, JSON.stringify(secrets), { mode: 0o600 });
    writeFileSync(outputFile, "");
    const withSecrets = Object.keys(secrets).length > 0 ? ["--secrets-file", secretsFile] : [];
    run(["deploy", ...withConfig, ...withSecrets], { attended: true, env: { WRANGLER_OUTPUT_FILE_PATH: outputFile } });
    const entries = readFileSync(outputFile, "utf8").split("\n").filter(Boolean);
    const deployed = entries.map((line) => JSON.parse(line)).find((entry) => entry.type === "deploy");
    if (!deployed?.version_id) throw new DeployError("Wrangler stopped without deploying.");
    const execute = (sql) =>
      run(["d1", "execute", database.binding, "--remote", ...withConfig, "--json", "--command", sql]);
    shortenWindow(config.vars?.CAIRN_RETENTION_DAYS, execute, say);
    return { url: deployed.targets?.find((target) => target.startsWith("https://")), versionId: deployed.version_id };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** This comes after the upload, because until then the previous version would lengthen the window again. */
function shortenWindow(days, execute, say) {
  const plan = planShorterWindow(days, Date.now());
  const effect = plan && JSON.parse(execute(plan.measure))[0].results[0];
  if (!effect) return;
  for (const line of plan.describe(effect)) say(line);
  execute(plan.apply.join("; "));
}

/** Wrangler migrates only a database whose id is in its config, and that id does not belong in the repository. */
function writeConfig(config, file) {
  const copy = structuredClone(config);
  copy.main = resolve(copy.main);
  copy.assets.directory = resolve(copy.assets.directory);
  copy.d1_databases[0].migrations_dir = copyWithoutComments(
    copy.d1_databases[0].migrations_dir,
    resolve(`${file}.migrations`),
  );
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `${JSON.stringify(copy, null, 2)}\n`);
  return file;
}

function newSecrets(present, env, say) {
  const secrets = {};
  for (const name of ["CAIRN_ADMIN_TOKEN", "CAIRN_ENCRYPTION_KEYS"].filter((given) => env[given]?.trim())) {
    if (present.has(name)) say(`${name} is already set there, and is kept. \`wrangler secret put\` changes it.`);
    else secrets[name] = env[name].trim();
  }
  if (!present.has("CAIRN_ADMIN_TOKEN") && !secrets.CAIRN_ADMIN_TOKEN) {
    if (env.CI) {
      throw new DeployError(
        "The Worker has no admin token, and one made here would be printed to the CI log. Set CAIRN_ADMIN_TOKEN.",
      );
    }
    secrets.CAIRN_ADMIN_TOKEN = `cairn_admin_${randomBytes(24).toString("hex")}`;
    // Before the upload, so that a failure after it cannot leave a token that nobody has seen.
    say(`Keep this admin token. It is shown only now:\n\n  CAIRN_ADMIN_TOKEN=${secrets.CAIRN_ADMIN_TOKEN}\n`);
  }
  return secrets;
}

/**
 * Waits until `/health` passes on the version that was just uploaded. For a while the previous version may answer, and
 * a new name takes time to resolve.
 */
export async function awaitHealth({ url, versionId }, { attempts = 40, pause = 3000 } = {}) {
  let fault;
  for (let attempt = 0; attempt < attempts; attempt++) {
    if (attempt > 0) await new Promise((done) => setTimeout(done, pause));
    try {
      const response = await fetch(`${url}/health`, { signal: AbortSignal.timeout(10_000) });
      const text = await response.text();
      if (response.ok && JSON.parse(text).versionId === versionId) return;
      fault = `${response.ok ? `a version other than ${versionId} answers` : response.status} ${text.slice(0, 500)}`;
    } catch (error) {
      fault = String(error.cause ?? error);
    }
  }
  throw new DeployError(`The Worker is deployed, but ${url}/health does not pass: ${fault}`);
}

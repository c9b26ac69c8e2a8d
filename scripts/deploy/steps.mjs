import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { experimental_readRawConfig as readRawConfig } from "wrangler";
import { copyWindow, planShorterWindow, READ_WINDOW, sumEffects } from "../../src/cli/server/shorten-window.mjs";
import { idOf, planDatabases, READ_COUNT, recordCount, requireAllFound } from "./databases.mjs";
import { DeployError } from "./error.mjs";
import { copyWithoutComments } from "./migrations.mjs";
import { locate, placeWorker } from "./placement.mjs";

const NO_SUCH_BUCKET = /code: 10006/;
const NO_SUCH_WORKER = /Worker ".*" not found/;

/**
 * Takes an account to a migrated, deployed service, and returns `{ url, versionId }`. The service may have no `url`. Every
 * step looks before it creates, so a run that stopped anywhere can be repeated. No secret that is set is ever replaced.
 *
 * `wrangler(args, { attended, env })` returns `{ ok, stdout, stderr }`. Only an attended run has the terminal.
 */
export function deploy({ wrangler, say, env, configFile, location, databases: count, dryRun }) {
  const run = (args, { tolerate, ...options } = {}) => {
    const { ok, stdout, stderr } = wrangler(args, options);
    if (ok) return stdout;
    if (tolerate?.test(stderr)) return undefined;
    throw new DeployError(`wrangler ${args.join(" ")} failed. Mend the cause and run this again.\n${stderr}`);
  };
  const config = readRawConfig({ config: "wrangler.toml" }).rawConfig;
  const [bucket] = config.r2_buckets;
  const near = (region) => (region ? ["--location", region] : []);
  // The binding is made here, so that it cannot name another Worker once `name` has been changed.
  config.services = [...(config.services ?? []), { binding: "SELF", service: config.name }];

  if (dryRun) {
    config.d1_databases = planDatabases(config.d1_databases, [], count);
    const names = config.d1_databases.map(({ database_name }) => `"${database_name}"`).join(", ");
    run(["deploy", "--config", writeConfig(config, configFile), "--dry-run"], { attended: true });
    say(`A real run would create D1 ${names} and R2 "${bucket.bucket_name}" if they are missing.`);
    return undefined;
  }
  if (!wrangler(["whoami", "--json"], {}).ok) {
    throw new DeployError("Wrangler is not logged in. Run `npx wrangler login`, or set CLOUDFLARE_API_TOKEN.");
  }

  const listDatabases = () => JSON.parse(run(["d1", "list", "--json"]));
  const databases = planDatabases(config.d1_databases, listDatabases(), count);
  const createIfMissing = (database, region) => {
    if (database.database_id) return;
    say(`Creating the D1 database "${database.database_name}".`);
    run(["d1", "create", database.database_name, ...near(region)]);
    database.database_id = idOf(database, listDatabases());
    if (!database.database_id) throw new DeployError("The new database is not listed yet. Run this again.");
  };
  const [first, ...others] = databases;
  createIfMissing(first, location);
  config.d1_databases = [first];
  const withConfig = ["--config", writeConfig(config, configFile)];
  const execute = ({ binding }, sql) =>
    JSON.parse(run(["d1", "execute", binding, "--remote", ...withConfig, "--json", "--command", sql]))[0];
  const firstRow = (database, sql) => execute(database, sql).results[0];
  const place = locate(execute(first, "SELECT 1")?.meta, location);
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
  // Unattended, because wrangler would otherwise ask, and succeed without migrating if the answer were no.
  const migrate = ({ binding }) => say(run(["d1", "migrations", "apply", binding, "--remote", ...withConfig]));
  migrate(first);
  requireAllFound(databases, firstRow(first, READ_COUNT).databases);
  for (const database of others) createIfMissing(database, place?.region);
  config.d1_databases = databases;
  // The Worker cannot see which databases it is bound to. It needs their ids to tell a copy from a rewound database.
  config.vars = { ...config.vars, CAIRN_DATABASE_ID: databases.map(({ database_id }) => database_id).join() };
  writeConfig(config, configFile);
  if (others.length > 0) {
    for (const database of others) migrate(database);
    const window = firstRow(first, READ_WINDOW);
    if (window) for (const database of others) execute(database, copyWindow(window));
    execute(first, recordCount(databases.length));
  }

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
    shortenWindow(config.vars?.CAIRN_RETENTION_DAYS, databases, firstRow, say);
    return { url: deployed.targets?.find((target) => target.startsWith("https://")), versionId: deployed.version_id };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** This comes after the upload, because until then the previous version would lengthen the window again. */
function shortenWindow(days, databases, firstRow, say) {
  const plan = planShorterWindow(days, Date.now());
  if (!plan) return;
  const effects = databases.map((database) => firstRow(database, plan.measure));
  for (const line of plan.describe(sumEffects(effects))) say(line);
  for (const database of databases.filter((_, index) => effects[index])) firstRow(database, plan.apply.join("; "));
}

/** Wrangler migrates only a database whose id is in its config, and that id does not belong in the repository. */
function writeConfig(config, file) {
  const copy = structuredClone(config);
  copy.main = resolve(copy.main);
  copy.assets.directory = resolve(copy.assets.directory);
  const migrations = copyWithoutComments(copy.d1_databases[0].migrations_dir, resolve(`${file}.migrations`));
  for (const database of copy.d1_databases) database.migrations_dir = migrations;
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

import { appendFileSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { awaitHealth, deploy } from "../../scripts/deploy/steps.mjs";
import { wrangler as realWrangler } from "../../scripts/deploy/wrangler.mjs";
import { useServer } from "../harness/server.js";

// No Cloudflare account is within a test's reach. This one answers in the forms that wrangler's source prints.
function newAccount() {
  const account = {
    databases: [],
    buckets: [],
    secrets: undefined,
    migrated: false,
    window: [],
    calls: [],
    failAt: -1,
  };
  const said = (value = "") => ({ ok: true, stdout: JSON.stringify(value), stderr: "" });
  const failed = (stderr) => ({ ok: false, stdout: "", stderr });
  const wrangler = (args, { env }) => {
    if (account.calls.push(args) - 1 === account.failAt) return failed("Internal error [code: 10013]");
    const is = (command) => args.join(" ").startsWith(command);
    const read = (flag) => args.includes(flag) && JSON.parse(readFileSync(args[args.indexOf(flag) + 1], "utf8"));
    if (is("whoami")) return said();
    if (is("d1 list")) return said([{ name: "another", uuid: "other" }, ...account.databases]);
    if (is("d1 create")) return said(account.databases.push({ name: args[2], uuid: UUID }));
    if (is("r2 bucket info")) return account.buckets.includes(args[3]) ? said({}) : failed("[code: 10006]");
    if (is("r2 bucket create")) return said(account.buckets.push(args[3]));
    if (is("secret list")) {
      if (!account.secrets) return failed('Worker "cairn" not found.');
      return said(Object.keys(account.secrets).map((name) => ({ name, type: "secret_text" })));
    }
    expect(read("--config").d1_databases[0].database_id).toBe(UUID);
    if (is("d1 migrations apply DB --remote")) {
      account.migrated = true;
      return said();
    }
    if (is("d1 execute DB --remote"))
      return said([{ results: args.at(-1).startsWith("SELECT") ? account.window : [] }]);
    expect([args[0], account.migrated, account.buckets]).toEqual(["deploy", true, ["cairn"]]);
    account.secrets = { ...account.secrets, ...read("--secrets-file") };
    const output = { type: "deploy", version_id: "v", targets: [ADDRESS, "schedule: * * * * *"] };
    appendFileSync(env.WRANGLER_OUTPUT_FILE_PATH, `${JSON.stringify(output)}\n`);
    return said();
  };
  const lines = [];
  const run = (options = {}) => deploy({ wrangler, say: (line) => lines.push(line), env: {}, configFile, ...options });
  return Object.assign(account, { run, lines });
}

const UUID = "00000000-0000-4000-8000-000000000001";
const ADDRESS = "https://cairn.example";
const folder = mkdtempSync(join(tmpdir(), "cairn-deploy-test-"));
const configFile = join(folder, "config.json");
afterAll(() => rmSync(folder, { recursive: true }));

test("an empty account gets a database, a bucket, its migrations and an admin token that is shown", () => {
  const account = newAccount();
  expect(account.run({ location: "weur" })).toBe(ADDRESS);
  expect(account.calls).toContainEqual(["d1", "create", "cairn", "--location", "weur"]);
  expect(account.secrets).toEqual({ CAIRN_ADMIN_TOKEN: expect.stringMatching(/[0-9a-f]{48}$/) });
  expect(account.lines.join("\n")).toContain(account.secrets.CAIRN_ADMIN_TOKEN);
  expect(
    existsSync(account.calls.find(([command]) => command === "deploy").at(-1)),
    "the file of secrets is removed",
  ).toBe(false);
});

test("a deploy has no preview URLs, and shortens a longer window only after the upload, saying what expires", () => {
  const account = newAccount();
  account.run();
  expect(JSON.parse(readFileSync(configFile, "utf8"))).toMatchObject({
    preview_urls: false,
    vars: { CAIRN_DATABASE_ID: UUID },
  });
  expect(account.calls.join()).not.toContain("UPDATE store");
  account.window = [{ seconds: 90 * 86_400, chosen: 1, checkpoints: 12 }];
  account.run();
  expect(account.lines.at(-1)).toContain("from 90 to 30 days. That expires 12 checkpoints");
  expect(account.calls.at(-1).at(-1)).toContain("UPDATE store SET retention_seconds = 2592000");
});

test("in CI no admin token is made, since it would be printed to the log", () => {
  const account = newAccount();
  expect(() => account.run({ env: { CI: "true" } })).toThrow("Set CAIRN_ADMIN_TOKEN");
  expect(account.lines.join("\n")).not.toContain("cairn_admin_");
  account.run({ env: { CI: "true", CAIRN_ADMIN_TOKEN: "given" } });
  expect(account.run({ env: { CI: "true" } })).toBe(ADDRESS);
});

test("a second run creates nothing and replaces no secret, and a given secret is never shown", () => {
  const account = newAccount();
  const env = { CAIRN_ADMIN_TOKEN: "first-token", CAIRN_ENCRYPTION_KEYS: "first-keys" };
  account.run({ env });
  account.run({ env: { CAIRN_ADMIN_TOKEN: "second", CAIRN_ENCRYPTION_KEYS: "second" } });
  account.run();
  expect(account).toMatchObject({ databases: [{ name: "cairn" }], buckets: ["cairn"], secrets: env });
  expect(JSON.stringify([account.lines, account.calls])).not.toContain("first-");
});

test("a run that fails at any step says so, and the next one finishes", () => {
  const whole = newAccount();
  whole.run();
  for (const failAt of whole.calls.keys()) {
    const account = Object.assign(newAccount(), { failAt });
    expect(() => account.run()).toThrow(failAt === 0 ? "not logged in" : "code: 10013");
    expect(account.run()).toBe(ADDRESS);
    expect(account).toMatchObject({ databases: [{ name: "cairn" }], buckets: ["cairn"] });
  }
});

test("the real wrangler takes the generated config: it migrates locally, and bundles in a dry run", () => {
  newAccount().run();
  const env = { CLOUDFLARE_CF_FETCH_ENABLED: "false", WRANGLER_HIDE_BANNER: "true", WRANGLER_LOG_PATH: folder };
  const run = (...args) => realWrangler([...args, "--config", configFile], { env });
  const migrated = run("d1", "migrations", "apply", "DB", "--local", "--persist-to", folder);
  expect(migrated, migrated.stderr).toMatchObject({ ok: true, stdout: expect.stringMatching(/0001_initial.sql.*✅/) });
  const bundled = run("deploy", "--dry-run");
  expect(bundled.ok, bundled.stderr).toBe(true);
  for (const binding of ["DB", "BUCKET", "ASSETS", "RATE_LIMIT"]) expect(bundled.stdout).toContain(`env.${binding}`);
});

describe("the last step", () => {
  const server = useServer();
  test("passes for a sound service, and names a wrong setting", async () => {
    await awaitHealth(server.url, { attempts: 1 });
    await server.configure({ CAIRN_ENCRYPTION_KEYS: "short" });
    await expect(awaitHealth(server.url, { attempts: 2, pause: 1 })).rejects.toThrow("CAIRN_ENCRYPTION_KEYS");
  });
});

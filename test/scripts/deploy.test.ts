import { appendFileSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { READ_COUNT, recordCount } from "../../scripts/deploy/databases.mjs";
import { awaitHealth, deploy } from "../../scripts/deploy/steps.mjs";
import { wrangler as realWrangler } from "../../scripts/deploy/wrangler.mjs";
import { READ_WINDOW } from "../../src/cli/server/shorten-window.mjs";
import { listen } from "../client/support.js";
import { useServer } from "../harness/server.js";

// No Cloudflare account is within a test's reach. This one answers in the forms that wrangler's source prints.
function newAccount() {
  const account = {
    databases: [],
    buckets: [],
    secrets: undefined,
    migrated: new Set(),
    window: [],
    windowOfFirst: [],
    count: 1,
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
    if (is("d1 create")) {
      account.meta ??= { served_by_region: (args[4] ?? "oc").toUpperCase() };
      return said(account.databases.push({ name: args[2], uuid: UUID.replace(/1$/, account.databases.length + 1) }));
    }
    if (is("r2 bucket info")) return account.buckets.includes(args[3]) ? said({}) : failed("[code: 10006]");
    if (is("r2 bucket create")) return said(account.buckets.push(args[3]));
    if (is("secret list")) {
      if (!account.secrets) return failed('Worker "cairn" not found.');
      return said(Object.keys(account.secrets).map((name) => ({ name, type: "secret_text" })));
    }
    expect(read("--config").d1_databases[0].database_id).toBe(UUID);
    if (args.at(-1) === "SELECT 1") return said([{ results: [], meta: account.meta }]);
    if (is("d1 migrations apply") && args[4] === "--remote") return said(account.migrated.add(args[3]));
    if (is("d1 execute") && args[3] === "--remote") {
      if (args.at(-1) === READ_COUNT) return said([{ results: [{ databases: account.count }] }]);
      if (args.at(-1) === recordCount(account.databases.length)) account.count = account.databases.length;
      if (args.at(-1) === READ_WINDOW) return said([{ results: account.windowOfFirst }]);
      return said([{ results: args.at(-1).startsWith("SELECT") ? account.window : [] }]);
    }
    account.config = read("--config");
    const bindings = new Set(account.config.d1_databases.map(({ binding }) => binding));
    expect([args[0], account.migrated, account.buckets]).toEqual(["deploy", bindings, ["cairn"]]);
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
const DEPLOYED = { url: ADDRESS, versionId: "v" };
const folder = mkdtempSync(join(tmpdir(), "cairn-deploy-test-"));
const configFile = join(folder, "config.json");
afterAll(() => rmSync(folder, { recursive: true }));

test("an empty account gets a database, a bucket, its migrations and an admin token that is shown", () => {
  const account = newAccount();
  expect(account.run({ location: "weur" })).toEqual(DEPLOYED);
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

test.each([
  ["the one asked for", "weur", "weur", "aws:eu-west-2"],
  ["the one that Cloudflare picks", undefined, "oc", "aws:ap-southeast-2"],
])("a first deploy puts everything in one region, %s, and later deploys keep it", (_, location, region, cloud) => {
  const account = newAccount();
  account.run({ location });
  expect(account.calls).toContainEqual(["r2", "bucket", "create", "cairn", "--location", region]);
  expect(account.config).toMatchObject({
    placement: { region: cloud },
    services: [{ binding: "SELF", service: "cairn" }],
  });
  rmSync(configFile);
  account.run();
  expect(account.config.placement).toEqual({ region: cloud });
});

test("an existing deployment's Worker goes to its database, and is told that the database cannot move", () => {
  const meta = { served_by_region: "APAC", served_by_colo: "NRT" };
  const account = Object.assign(newAccount(), { databases: [{ name: "cairn", uuid: UUID }], buckets: ["cairn"], meta });
  account.run({ location: "weur" });
  expect(account.config.placement).toEqual({ region: "aws:ap-northeast-1" });
  expect(account.lines.join("\n")).toMatch(/is in apac.*\n.*cannot be moved/);
});

test("if Cloudflare names no region, the deploy asks for --location, and follows it", () => {
  const account = Object.assign(newAccount(), { meta: {} });
  account.run();
  expect([account.config.placement, account.lines.join("\n")]).toEqual([
    undefined,
    expect.stringContaining("--location"),
  ]);
  account.run({ location: "enam" });
  expect(account.config.placement).toEqual({ region: "aws:us-east-1" });
});

test("Cloudflare is given no log that keeps URLs, and migrations with all their SQL and no comment", () => {
  const account = newAccount();
  account.run();
  expect(account.config.observability).toMatchObject({ logs: { invocation_logs: false }, traces: { enabled: false } });
  const sent = account.config.d1_databases[0].migrations_dir;
  expect(readdirSync(sent)).toEqual(readdirSync("migrations"));
  const words = (text) => text.trim().split(/\s+/);
  for (const name of readdirSync(sent)) {
    const [copy, original] = [sent, "migrations"].map((place) => readFileSync(join(place, name), "utf8"));
    expect(words(copy)).toEqual(words(original.replace(/--.*/g, "")));
  }
});

test("in CI no admin token is made, since it would be printed to the log", () => {
  const account = newAccount();
  expect(() => account.run({ env: { CI: "true" } })).toThrow("Set CAIRN_ADMIN_TOKEN");
  expect(account.lines.join("\n")).not.toContain("cairn_admin_");
  account.run({ env: { CI: "true", CAIRN_ADMIN_TOKEN: "given" } });
  expect(account.run({ env: { CI: "true" } })).toEqual(DEPLOYED);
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

test.for([["cairn"], ["cairn", "cairn-db2", "cairn-db3"]].map((names) => ({ names })))(
  "a run for $names.length databases that fails at any step says so, and the next one finishes",
  ({ names }) => {
    const options = { databases: names.length };
    const whole = newAccount();
    whole.run(options);
    for (const failAt of whole.calls.keys()) {
      const account = Object.assign(newAccount(), { failAt });
      expect(() => account.run(options)).toThrow(failAt === 0 ? "not logged in" : "code: 10013");
      expect(account.run(options)).toEqual(DEPLOYED);
      expect(account).toMatchObject({ databases: names.map((name) => ({ name })), buckets: ["cairn"] });
    }
  },
);

test("databases are added beside the first and with its window, are kept by later deploys, and are never dropped", () => {
  const account = newAccount();
  account.run({ location: "weur" });
  account.windowOfFirst = [{ seconds: 7_776_000 }];
  account.window = [{ seconds: 7_776_000, chosen: 1, checkpoints: 4 }];
  account.run({ databases: 3 });
  expect(account.calls).toContainEqual(["d1", "create", "cairn-db3", "--location", "weur"]);
  const setTo = (seconds) =>
    account.calls.filter((call) => call.at(-1).includes(`SET retention_seconds = ${seconds}`)).map((call) => call[2]);
  expect([setTo(7_776_000), setTo(2_592_000)]).toEqual([
    ["DB_2", "DB_3"],
    ["DB", "DB_2", "DB_3"],
  ]);
  expect(account.lines.at(-1)).toContain("expires 12 checkpoints");

  account.run();
  const ids = account.databases.map(({ uuid }) => uuid);
  expect(account.config).toMatchObject({
    d1_databases: ["DB", "DB_2", "DB_3"].map((binding, index) => ({ binding, database_id: ids[index] })),
    vars: { CAIRN_DATABASE_ID: ids.join() },
  });
  expect(() => account.run({ databases: 2 })).toThrow("fewer than the 3 in use");
  account.databases.splice(1, 1);
  expect(() => account.run()).toThrow('"cairn-db2" is missing');
  account.databases.splice(1, 1);
  for (const databases of [undefined, 3]) expect(() => account.run({ databases })).toThrow('there is no "cairn-db2"');
  expect(account.databases).toHaveLength(1);
});

test("the real wrangler takes the generated config: it migrates locally, and bundles in a dry run", () => {
  newAccount().run({ databases: 2 });
  const env = { CLOUDFLARE_CF_FETCH_ENABLED: "false", WRANGLER_HIDE_BANNER: "true", WRANGLER_LOG_PATH: folder };
  const run = (...args) => realWrangler([...args, "--config", configFile], { env });
  const migrated = run("d1", "migrations", "apply", "DB_2", "--local", "--persist-to", folder);
  expect(migrated, migrated.stderr).toMatchObject({ ok: true, stdout: expect.stringMatching(/0001_initial.sql.*✅/) });
  const bundled = run("deploy", "--dry-run");
  expect(bundled.ok, bundled.stderr).toBe(true);
  expect(bundled.stderr).not.toContain("Unexpected fields");
  for (const binding of ["DB", "DB_2", "BUCKET", "ASSETS", "RATE_LIMIT", "SELF", "VERSION"])
    expect(bundled.stdout).toContain(`env.${binding}`);
});

describe("against a real server", () => {
  const server = useServer();
  test("the count of databases starts at one, and can be recorded", async () => {
    expect(await server.sql(READ_COUNT)).toEqual([{ databases: 1 }]);
    await server.sql(recordCount(3));
    expect(await server.sql(READ_COUNT)).toEqual([{ databases: 3 }]);
  });

  test("waits while the previous version answers", async () => {
    const answers = [{ status: "ok" }, { status: "ok", versionId: "old" }, { status: "ok", versionId: "v" }];
    const url = await listen((_, response) => response.end(JSON.stringify(answers.shift())));
    await awaitHealth({ url, versionId: "v" }, { attempts: 3, pause: 1 });
    expect(answers).toEqual([]);
  });

  test("passes for a sound service of the new version, and names a failing bucket and a wrong setting", async () => {
    const deployed = { url: server.url, versionId: "v" };
    await expect(awaitHealth(deployed, { attempts: 1 })).rejects.toThrow("a version other than v answers");
    await server.configure({ VERSION: { id: "v" } });
    await awaitHealth(deployed, { attempts: 1 });
    await server.inject({ store: "r2", times: 3 });
    await expect(awaitHealth(deployed, { attempts: 1 })).rejects.toThrow(/503 .*object store/);
    await server.configure({ CAIRN_ENCRYPTION_KEYS: "short" });
    await expect(awaitHealth(deployed, { attempts: 2, pause: 1 })).rejects.toThrow("CAIRN_ENCRYPTION_KEYS");
  });
});

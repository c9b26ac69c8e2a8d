// Installs the package in empty folders as a user would, and uses it there. It needs git and the package registry.
// With `--miniflare VERSION`, it checks only the tarball, with that miniflare in place of the pinned one.
import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { buildSync } from "esbuild";

const { miniflare } = parseArgs({ options: { miniflare: { type: "string" } } }).values;
const root = fileURLToPath(new URL("..", import.meta.url));
const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const scratch = mkdtempSync(join(tmpdir(), "cairn-package-"));
const adminToken = randomUUID();
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(CAIRN_|GIT_(DIR|INDEX|WORK))/.test(name))),
  XDG_CONFIG_HOME: join(scratch, "config"),
  CAIRN_ADMIN_TOKEN: adminToken,
};

const USE_THE_SDK = `
import { Cairn, CairnError, type Checkpoint, isCairnError } from "cairn-checkpoints";

export async function use(url: string, adminToken: string): Promise<string> {
  const { token } = await new Cairn({ url, token: adminToken }).admin.owners.create({ name: String(Math.random()) });
  const saved: Checkpoint = await new Cairn({ url, token }).session("run").save({ state: { n: 1 } });
  const loaded = await new Cairn({ url, token }).session<{ state: { n: number } }>("run").load();
  if (loaded?.parts.state.n !== 1 || saved.sequence !== 1) throw new CairnError("DATA_CORRUPT", "Not what was saved");
  return token;
}

// @ts-expect-error This fails only while the protocol's types resolve, instead of falling back to any.
export const wrong: Checkpoint["sequence"] = "text";

export async function narrow(cairn: Cairn, error: CairnError): Promise<unknown> {
  const session = cairn.session<{ state: number; files: Uint8Array }>("run");
  const whole: { state: number; files: Uint8Array } | undefined = (await session.load())?.parts;
  // @ts-expect-error It was not loaded.
  const files = (await session.load({ parts: ["state"] }))?.parts.files;
  return isCairnError(error, "STALE") ? [whole, files] : error.code;
}
`;

const USE_THE_ADAPTERS = `
import type { SessionStore } from "@anthropic-ai/claude-agent-sdk";
import type { BaseCheckpointSaver } from "@langchain/langgraph-checkpoint";
import type { Session } from "@openai/agents-core";
import { CairnError } from "cairn-checkpoints";
import { CairnSessionStore } from "cairn-checkpoints/claude";
import { CairnSaver } from "cairn-checkpoints/langgraph";
import { CairnSession } from "cairn-checkpoints/openai-agents";

export async function use(url: string, token: string): Promise<void> {
  const saver: BaseCheckpointSaver = new CairnSaver({ url, token });
  const store: SessionStore = new CairnSessionStore({ url, token });
  const session: Session = new CairnSession({ url, token, session: "chat" });
  await saver.getTuple({ configurable: { thread_id: "thread" } });
  await store.load({ projectKey: "project", sessionId: "session" });
  await session.getItems();
  const refused = await new CairnSession({ url, token: "wrong", session: "chat" }).getItems().catch((error) => error);
  if (!(refused instanceof CairnError)) throw new Error("The entry points do not share one CairnError");
}

// @ts-expect-error
export const wrong = [() => new CairnSaver({ url: 1 }),
  // @ts-expect-error
  () => new CairnSessionStore({ url: 1 }),
  // @ts-expect-error
  () => new CairnSession({ url: 1, session: "chat" })];
`;

const JEST = "jest@30.5.2";

// Jest runs this in a realm of its own, whose Error, Object and Array are not those of fetch and TextDecoder.
const UNDER_JEST = `
const { Annotation, Command, interrupt, MessagesAnnotation, StateGraph } = require("@langchain/langgraph");
const { Cairn } = require("cairn-checkpoints");
const { CairnSaver } = require("cairn-checkpoints/langgraph");

test("the adapters work", () => require("./use.cjs").use(process.env.CAIRN_URL, process.env.CAIRN_TOKEN));

test("values come back as they were saved", async () => {
  const state = { at: new Date(0), seen: new Map([["a", 1n]]), clone: structuredClone({ list: [1] }) };
  const bytes = Buffer.from([255, 254, 0]);
  await new Cairn().session("jest").save({ state, bytes });
  const { parts } = await new Cairn().session("jest").load();
  expect(parts.state).toEqual(state);
  expect([...parts.bytes]).toEqual([...bytes]);
});

test("a graph resumes", async () => {
  const graph = () =>
    new StateGraph(Annotation.Root({ ...MessagesAnnotation.spec, data: Annotation() }))
      .addNode("ask", () => ({ messages: [{ role: "ai", content: interrupt("?") }] }))
      .addEdge("__start__", "ask")
      .compile({ checkpointer: new CairnSaver() });
  const config = { configurable: { thread_id: "jest-graph" } };
  const data = structuredClone({ at: new Date(0), seen: new Map([["a", 1]]), bytes: Uint8Array.of(255) });
  await graph().invoke({ messages: ["Hello"], data }, config);
  const state = await graph().invoke(new Command({ resume: "Yes" }), config);
  expect(state.messages.map((message) => message.text)).toEqual(["Hello", "Yes"]);
  expect([state.data.at.getTime(), [...state.data.seen], [...state.data.bytes]]).toEqual([0, [["a", 1]], [255]]);
});
`;

function run(cwd, command, ...args) {
  return execFileSync(command, args, { cwd, env, encoding: "utf8", stdio: ["ignore", "pipe", "pipe"] });
}

/** A repository of the working tree as it stands, so that what is checked need not be committed. */
function snapshot() {
  const copy = join(scratch, "repository");
  for (const file of run(root, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(copy, file));
  }
  const settings = ["user.name=check", "user.email=check@example.invalid", "commit.gpgSign=false"];
  run(copy, "git", "init");
  run(copy, "git", "add", "--all");
  run(copy, "git", ...settings.flatMap((setting) => ["-c", setting]), "commit", "--no-verify", "-m", "Snapshot");
  return copy;
}

function install(name, ...args) {
  const folder = join(scratch, name);
  const project = JSON.stringify({ type: "module", overrides: { miniflare } });
  if (mkdirSync(folder, { recursive: true })) writeFileSync(join(folder, "package.json"), project);
  run(folder, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...args);
  return folder;
}

/** Type-checks `source` in `folder`, then calls its `use` in a process of its own. */
function compileAndUse(folder, source, { skipLibCheck }, ...args) {
  const compilerOptions = { module: "NodeNext", target: "ES2022", strict: true, types: [], skipLibCheck };
  writeFileSync(join(folder, "use.ts"), source);
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["use.ts"] }));
  run(folder, process.execPath, join(root, "node_modules/typescript/bin/tsc"));
  return callUse(folder, "./use.js", args);
}

/** Bundles the compiled use.js as for a browser, which fails on any import of Node's, and calls its `use`. */
function bundleAndUse(folder, ...args) {
  buildSync({ absWorkingDir: folder, entryPoints: ["use.js"], outfile: "bundle.js", bundle: true, format: "esm" });
  callUse(folder, "./bundle.js", args);
}

function callUse(folder, file, args) {
  const call = `import("${file}").then(({ use }) => use(...process.argv.slice(1))).then(console.log)`;
  return run(folder, process.execPath, "-e", call, "--", ...args).trim();
}

const cairn = (folder) => join(folder, "node_modules/.bin/cairn");

async function whileServing(folder, check) {
  const server = spawn(cairn(folder), ["serve", "--port", "0"], { cwd: folder, env, timeout: 600_000 });
  const exited = once(server, "exit");
  try {
    const url = await new Promise((resolve, reject) => {
      let output = "";
      const read = (chunk) => {
        output += chunk;
        const found = /(http:\/\/127\.0\.0\.1:\d+)\D/.exec(output);
        if (found) resolve(found[1]);
      };
      server.stdout.on("data", read);
      server.stderr.on("data", read);
      exited.then(() => reject(new Error(`cairn serve ended:\n${output}`)), reject);
    });
    await check(url);
  } finally {
    server.kill();
    await exited;
  }
}

function checkSandbox(name, spec, url) {
  const folder = install(`${name}-sandbox`, "--omit=optional", spec);
  for (const runtime of ["miniflare", "workerd", "@cloudflare"]) {
    // Some versions of npm leave an empty folder for the scope of a package that they omit.
    const place = join(folder, "node_modules", runtime);
    assert(!existsSync(place) || readdirSync(place).length === 0, `${runtime} was installed in the sandbox`);
  }
  const token = compileAndUse(folder, USE_THE_SDK, { skipLibCheck: false }, url, adminToken);
  bundleAndUse(folder, url, adminToken);
  const options = {
    cwd: folder,
    env: { ...env, CAIRN_URL: url, CAIRN_TOKEN: token },
    encoding: "utf8",
    timeout: 60_000,
  };
  const saved = execFileSync(cairn(folder), ["save", "--session", "run", "--part", "code=use.ts", "--json"], options);
  assert.equal(JSON.parse(saved).parts.code.size, USE_THE_SDK.length);
  const serve = spawnSync(cairn(folder), ["serve", "--port", "0"], options);
  assert(
    serve.status > 0 && /miniflare/.test(serve.stderr),
    `cairn serve did not say what is missing: ${serve.stderr}`,
  );

  const peers = Object.keys(manifest.peerDependencies).map((peer) => `${peer}@${manifest.devDependencies[peer]}`);
  install(`${name}-sandbox`, "--omit=optional", ...peers);
  // The frameworks' own declarations need Node's.
  compileAndUse(folder, USE_THE_ADAPTERS, { skipLibCheck: true }, url, token);
  if (name === "tarball" && !miniflare) checkCommonJs(`${name}-sandbox`, options);
}

/** Compiles a CommonJS program against the package's types, and runs it under Jest, which cannot require ES modules. */
function checkCommonJs(name, options) {
  const langgraph = `@langchain/langgraph@${manifest.devDependencies["@langchain/langgraph"]}`;
  const folder = install(name, "--ignore-scripts", JEST, langgraph);
  const compilerOptions = { module: "Node16", target: "ES2022", strict: true, types: [], skipLibCheck: true };
  // That SDK is published only as an ES module.
  const source = USE_THE_ADAPTERS.replace(/claude-agent-sdk"/, '$& with { "resolution-mode": "import" }');
  writeFileSync(join(folder, "use.cts"), source);
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["use.cts"] }));
  run(folder, process.execPath, join(root, "node_modules/typescript/bin/tsc"));
  writeFileSync(join(folder, "use.test.cjs"), UNDER_JEST);
  execFileSync(join(folder, "node_modules/.bin/jest"), ["--no-cache", "--testRegex", "use.test.cjs"], options);
}

async function check(name, spec) {
  const folder = install(name, spec);
  const installed = JSON.parse(readFileSync(join(folder, "node_modules/miniflare/package.json"), "utf8")).version;
  assert.equal(installed, miniflare ?? manifest.optionalDependencies.miniflare);
  await whileServing(folder, async (url) => {
    for (const page of ["/health", "/", "/docs", "/openapi.json"]) {
      const response = await fetch(url + page, { headers: { connection: "close" } });
      assert(response.ok && (await response.text()), `GET ${page} gave ${response.status}`);
    }
    compileAndUse(folder, USE_THE_SDK, { skipLibCheck: false }, url, adminToken);
    run(folder, cairn(folder), "doctor", "--url", url);
    checkSandbox(name, spec, url);
  });
  console.log(
    `Installed from ${name}, on Node ${process.versions.node} and miniflare ${installed}: the server, the CLI and every entry point work`,
  );
}

try {
  const repository = snapshot();
  symlinkSync(join(root, "node_modules"), join(repository, "node_modules"));
  run(repository, "npm", "pack", "--pack-destination", scratch);
  await check("tarball", join(scratch, `${manifest.name}-${manifest.version}.tgz`));
  if (!miniflare) await check("git", `git+${pathToFileURL(repository)}`);
} catch (error) {
  console.error(error.stdout ? `${error.message}\n${error.stdout}` : error);
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true, force: true });
}

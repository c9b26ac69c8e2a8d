import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { hashOf } from "../../../src/cli/base/disk.js";
import { hasSecretContent, hasSecretName } from "../../../src/cli/secrets/files.js";
import { uploadRulesOf } from "../../../src/cli/workspace/capture/rules.js";
import { scanFiles } from "../../../src/cli/workspace/capture/scan.js";
import { withoutCredentials } from "../../../src/cli/workspace/git/run.js";
import { LocalStore } from "../../../src/cli/workspace/local/store.js";
import { pathsOfParts } from "../../../src/cli/workspace/restore/sources.js";
import { readTar, tarHeader } from "../../../src/cli/workspace/stored/tar.js";
import { tarDelta } from "../../../src/cli/workspace/stored/tar-delta.js";
import { formatWorkspaceIndex, parseWorkspaceIndex } from "../../../src/formats/workspace/index-file.js";
import { layOutWorkspace } from "../../../src/formats/workspace/tar-layout.js";
import type { WorkspaceIndex } from "../../../src/formats/workspace/types.js";
import { applyDelta } from "../../../src/protocol/delta.js";
import { LIMITS } from "../../../src/protocol/limits.js";
import { newMachine } from "../harness.js";
import { prose, read, write } from "./files.js";

let store: LocalStore;
beforeEach(() => {
  vi.stubEnv("XDG_STATE_HOME", newMachine().home);
  onTestFinished(() => void vi.unstubAllEnvs());
  store = new LocalStore("/folder");
});

function indexOf(files: Record<string, string>) {
  const objects = new Map([...new Set(Object.values(files))].map((text) => [text, store.put([Buffer.from(text)])]));
  const entries = Object.keys(files)
    .sort()
    .map((path) => ({ path, mode: 0o644, ...objects.get(files[path]) }));
  return layOutWorkspace({ skipped: [] }, entries);
}

const tarOf = (index: WorkspaceIndex) => Buffer.concat([...readTar(index, store, [[0, index.tarSize]])]);

async function deltaBetween(base: WorkspaceIndex, next: WorkspaceIndex) {
  const { ops, newRanges } = await tarDelta(base, next, async (a, b) => [store.read(a.sha256), store.read(b.sha256)]);
  const bytes = Buffer.concat([...readTar(next, store, newRanges)]);
  expect(tarOf(next).equals(applyDelta(tarOf(base), { ops, bytes }))).toBe(true);
  return { ops, bytes };
}

describe("the archive", () => {
  test("is one that tar extracts, with each file where its index says", () => {
    const files = { "a.txt": "one", [`deep/${"n".repeat(200)}`]: "two", "空 白\n.md": "x".repeat(512), empty: "" };
    const index = parseWorkspaceIndex(formatWorkspaceIndex(indexOf(files)));
    const tar = tarOf(index);
    const folder = newMachine().folder("out");
    execFileSync("tar", ["-xf", "-"], { cwd: folder, input: tar, stdio: "pipe" });
    for (const { path, offset, size } of index.files) {
      expect([read(folder, path), tar.toString("utf8", offset, offset + size)]).toEqual([files[path], files[path]]);
    }
    expect(index.files).toHaveLength(4);
  });

  test("keeps its header bytes, which deltas copy from older checkpoints", () => {
    const link = { path: "é/link", mode: 0o777, size: 0, sha256: "", target: "../to" };
    expect(hashOf(Buffer.concat([tarHeader({ path: "a", mode: 0o644, size: 5, sha256: "" }), tarHeader(link)]))).toBe(
      "6eeda1b05a7a24b66e7588a1d5663ef683cad2abdc5a4a23071474397b07fca4",
    );
  });

  test("is rebuilt exactly by a delta between any two versions", async () => {
    const content = fc.tuple(fc.nat(2), fc.constantFrom(0, 1, 511, 512, 6000), fc.constantFrom("", "edit"));
    const files = fc.dictionary(
      fc.constantFrom("a", "b/c", "b/d", "é", "z".repeat(101)),
      content.map(([seed, size, edit]) => prose(seed, size).replace(/^(.{0,3000})/s, `$1${edit}`)),
    );
    await fc.assert(
      fc.asyncProperty(files, files, async (a, b) => void (await deltaBetween(indexOf(a), indexOf(b)))),
      { seed: 5, numRuns: 150 },
    );
  });

  test("costs a header for a renamed file, and little more for an edit inside a large one", async () => {
    const text = prose(1, 500_000);
    expect((await deltaBetween(indexOf({ a: text }), indexOf({ b: text }))).bytes).toHaveLength(512);
    const edited = `${text.slice(0, 200_000)}a new line\n${text.slice(200_000)}`;
    expect((await deltaBetween(indexOf({ a: text }), indexOf({ a: edited }))).bytes.length).toBeLessThan(1100);
  });

  test("stays within the limit on ops when every other of 10,000 files changes", async () => {
    const version = (text: string) =>
      Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`f${10_000 + n}`, n % 2 ? text : "same"]));
    const { ops } = await deltaBetween(indexOf(version("old")), indexOf(version("new")));
    expect(ops.length).toBeGreaterThan(LIMITS.deltaOps - 4);
    expect(ops.length).toBeLessThanOrEqual(LIMITS.deltaOps);
  });
});

describe("the index", () => {
  const text = (header: object, ...entries: object[]) =>
    [
      { version: 1, skipped: [], ...header },
      ...entries.map((entry) => ({ mode: 0o644, size: 0, sha256: hashOf(""), ...entry })),
    ]
      .map((line) => JSON.stringify(line))
      .join("\n");

  test.each([
    ["../x", "segment"],
    ["a/./b", "segment"],
    ["a//b", "segment"],
    ["", "segment"],
    ["/etc/x", "absolute"],
    [".git/config", "into .git"],
    ["sub/.GIT/hooks/x", "into .git"],
    [".g\u200cit/x", "into .git"],
    ["git~1/x", "into .git"],
  ])("refuses the path %j", (path, why) => {
    expect(() => parseWorkspaceIndex(text({}, { path }))).toThrow(why);
  });

  test("takes names that only resemble unsafe ones", () => {
    const paths = ["...", "..a", ".github/x", ".gitignore", "a.git/b"];
    expect(parseWorkspaceIndex(text({}, ...paths.map((path) => ({ path })))).files).toHaveLength(5);
  });

  test("refuses a repeated path, a branch that is an option, a cut line and a newer version", () => {
    expect(() => parseWorkspaceIndex(text({}, { path: "a" }, { path: "a" }))).toThrow("repeated");
    expect(() => parseWorkspaceIndex(text({ git: { branch: "--force" } }))).toThrow("damaged header");
    expect(() => parseWorkspaceIndex(text({}, { path: "a" }).slice(0, -9))).toThrow("damaged");
    expect(() => parseWorkspaceIndex(text({ version: 2 }))).toThrow("newer Cairn");
  });
});

describe("secrets", () => {
  test("are known by name, but their templates are not secrets", () => {
    const secret = [
      ".env",
      "api/.env.production",
      "prod.env",
      ".ssh/id_ed25519",
      "a.p12",
      ".aws/credentials",
      ".cairn/admin-token",
      ...["infra/terraform.tfstate", "terraform.tfstate.backup", "prod.auto.tfvars", "k8s/secrets.yaml", "kubeconfig"],
      ...[".streamlit/secrets.toml", "service-account.json", "config/master.key", ".pgpass", ".dev.vars", ".env-local"],
    ];
    const plain = [
      ".env.example",
      "example.env",
      "src/env.ts",
      "id_rsa.pub",
      ".environment",
      "ca.pem",
      "credentials.ts",
      ...[
        "main.tf",
        "terraform.tfvars.example",
        "chart/templates/secrets.yaml",
        "src/secrets/index.ts",
        "kubeconfig.go",
      ],
    ];
    expect([...secret, ...plain].filter(hasSecretName)).toEqual(secret);
  });

  const marker = `-----BEGIN ${"PRIVATE"} KEY-----`;
  const body = prose(7, 50).replace(/[+/]/g, "x");
  test.each([
    ["server.pem", `${marker}\nabc\n`, true],
    ["account.json", JSON.stringify({ private_key: `${marker}\n${body}\n` }), true],
    ["deploy.sh", `TOKEN=ghp_${body.slice(0, 36)}\n`, true],
    ["token.txt", `cairn_15v54iab9n_${"a1".repeat(16)}\n`, true],
    [".claude/settings.local.json", JSON.stringify({ env: { T: `cairn_admin_${"0f".repeat(24)}` } }), true],
    ...["sk_live_", "glpat-", "hf_", "lin_api_"].map((start) => ["a.py", `key = "${start}${body.slice(0, 34)}"`, true]),
    ["cluster.yaml", "kind: Config\nusers:\n- user:\n    token: abc\n", true],
    ["db.yaml", "kind: Secret\nstringData:\n  password: abc\n", true],
    ["db.yaml", "kind: Secret\nstringData:\n  password: {{ .Values.password }}\n", false],
    ["pulled.json", '{\n  "version": 4,\n  "terraform_version": "1.9.0"}', true],
    ["aws.md", `AKIA${"IOSFODNN7"}EXAMPLE and ghp_${"x".repeat(36)}`, false],
    ["setup.md", "export CAIRN_TOKEN=cairn_your_token\n", false],
    [".npmrc", "//example.com/:_authToken=abc123\n", true],
    [".gitmodules", "url = https://me:hunter2@example.com/lib.git\n", true],
    [".npmrc", "//example.com/:_authToken=$NPM_TOKEN\n", false],
    ["parse.ts", `if (text.startsWith("${marker}")) return readSecretAccessKey();\n`, false],
    ["readme.md", "Set it to postgres://user:pass@localhost/db, with a key like sk-ant-...\n", false],
  ])("are known by content in %s (case %#)", (path, content, secret) => {
    expect(hasSecretContent(path, Buffer.from(content))).toBe(secret);
  });

  test.each([
    ["https://me:p@ss@example.com/a.git", "https://example.com/a.git"],
    ["https://token@example.com/a.git?key=1", "https://example.com/a.git"],
    ["ssh://git:pass@example.com:22/a.git", "ssh://git@example.com:22/a.git"],
    ["gcrypt::https://me:pass@example.com/a.git", "gcrypt::https://example.com/a.git"],
    ["persistent-https://token@example.com/a.git", "persistent-https://example.com/a.git"],
    ["git@example.com:a/b.git", "git@example.com:a/b.git"],
  ])("are taken out of the URL %s", (url, clean) => {
    expect(withoutCredentials(url)).toBe(clean);
  });
});

test("a part whose name cannot be a path gets a plain file name", () => {
  const paths = pathsOfParts([
    "history",
    "sub/agent.jsonl",
    "../up",
    "/root",
    ".git/config",
    "history/x",
    "n".repeat(300),
  ]);
  expect([...paths.values()].slice(0, 2)).toEqual(["history", "sub/agent.jsonl"]);
  for (const path of [...paths.values()].slice(2)) expect(path).toMatch(/^[\w-]{1,110}$/);
});

test("a long scan that is cut off goes on from near where it was", async () => {
  const files = { a: "1", b: "2", c: "3", d: "4" };
  const folder = write(newMachine().folder("work"), files);
  const rules = await uploadRulesOf(folder, {});
  const scan = () => scanFiles(folder, Object.keys(files), store, rules);
  let now = Date.now() + 10_000;
  vi.spyOn(Date, "now").mockImplementation(() => now);
  const put = store.put.bind(store);
  const slowly = (chunks) => {
    now += 3000;
    return put(chunks);
  };
  const cutOff = () => {
    throw new Error("cut off");
  };
  const puts = vi.spyOn(store, "put");
  for (const step of [slowly, slowly, slowly, cutOff]) puts.mockImplementationOnce(step);
  await expect(scan()).rejects.toThrow("cut off");
  const { entries, read } = await scan();
  expect([read, entries.map(({ sha256 }) => sha256)]).toEqual([2, Object.values(files).map(hashOf)]);
});

test("a file that was allowed although its name is a secret's is left out once it is not", async () => {
  const folder = write(newMachine().folder("work"), { ".env": "A=1" });
  vi.spyOn(Date, "now").mockReturnValue(Date.now() + 10_000);
  const scan = async (rules) => scanFiles(folder, [".env"], store, await uploadRulesOf(folder, rules));
  expect((await scan({ allowSecrets: [".env"] })).entries).toHaveLength(1);
  const skipped = [{ path: ".env", reason: "secret" }];
  expect(await scan({})).toEqual({ entries: [], read: 0, skipped });
});

test.each([
  { operation: { files: [["hooks/pre-commit", "touch ran"]], commits: [] } },
  { operation: { files: [["rebase-merge/../config", ""]], commits: [] } },
  { settings: [["core.fsmonitor", "touch ran"]] },
  { settings: [["remote.other.url", "ext::touch ran"]] },
  { patterns: [["config", ""]] },
  { refs: [["refs/replace/x", "0".repeat(40)]] },
])("an index whose git state could make git run a command is refused: %j", (fields) => {
  const local = { refs: [], stash: [], settings: [], patterns: [], tagPacks: [] };
  const indexWith = (local: object) => JSON.stringify({ version: 1, skipped: [], git: { branch: "main", local } });
  expect(parseWorkspaceIndex(indexWith(local)).git?.local).toEqual(local);
  expect(() => parseWorkspaceIndex(indexWith({ ...local, ...fields }))).toThrow("damaged header");
});

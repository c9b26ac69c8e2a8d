import { chmodSync, mkdirSync, renameSync, rmSync, symlinkSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { hashOf } from "../../../../src/cli/base/disk.js";
import { captureWorkspace, indexOfCapture } from "../../../../src/cli/workspace/capture/capture.js";
import { readScanCache } from "../../../../src/cli/workspace/capture/scan.js";
import { FEWEST_TO_SETTLE, SETTLES_AFTER_MS } from "../../../../src/cli/workspace/capture/settled.js";
import { LocalStore } from "../../../../src/cli/workspace/local/store.js";
import { newMachine } from "../../harness.js";
import { git, repository, write } from "../files.js";

const PASSWORD = "kP3vX9qLm2Tz8Rw4Yb7N";
const LONG_AGO = new Date("2020-01-01");
// Git sorts by UTF-8 and an index by UTF-16, which disagree about the last two.
const ODD_NAMES = ["odd/line\nbreak", 'odd/"quoted"', `odd/${"long".repeat(40)}`, "odd/\u{1f600}", "odd/\ufb01"];

/** A repository whose files have all settled. */
async function settledFolder() {
  const machine = newMachine();
  vi.stubEnv("HOME", machine.home);
  const useState = (name: string) => vi.stubEnv("XDG_STATE_HOME", machine.folder(name));
  const many = Array.from({ length: FEWEST_TO_SETTLE + 20 }, (_, at) => `many/${at}`);
  const paths = [...many, ...ODD_NAMES, ..."abcdefghi", "left/x", "right/x", "moved/x", "loop/x", "inner/x"];
  const folder = repository(machine.folder("work"), Object.fromEntries(paths.map((path) => [path, hashOf(path)])));
  write(folder, { empty: "", untracked: "1", quotes: `It is ${PASSWORD}`, large: "x".repeat(5000) });
  const at = (path: string) => join(folder, path);
  for (const path of paths) utimesSync(at(path), LONG_AGO, LONG_AGO);
  const capture = (rules = {}) => captureWorkspace({ name: "work", folder }, { queued: true, ...rules });

  useState("state");
  const store = new LocalStore(folder);
  const record = () => store.readJson<Record<string, string>>("settled");
  await sleep(30);
  const first = await capture();
  await sleep(SETTLES_AFTER_MS + 10);
  expect(await capture()).toMatchObject({ digest: first.digest, read: 0 });
  expect([record() !== undefined, readScanCache(store)]).toEqual([true, []]);

  /** Captures the folder, and compares that with a capture that never settles a file. */
  async function expectExact(rules = {}) {
    useState("other");
    const plain = await capture({ ...rules, queued: false });
    const expected = indexOfCapture(plain);
    useState("state");
    const found = await capture(rules);
    expect(indexOfCapture(found)).toEqual(expected);
    expect(found).toMatchObject({ digest: plain.digest, files: plain.files, bytes: plain.bytes });
    return found;
  }
  return { machine, folder, at, store, record, capture, expectExact };
}

test("no change to a settled file is missed, whatever git is told about it", async () => {
  const { machine, folder, at, store, record, capture, expectExact } = await settledFolder();
  const settled = record();
  let { digest, read } = await expectExact();
  expect([read, readScanCache(store)]).toEqual([0, []]);

  const careless = "[core]\ntrustctime = false\ncheckStat = minimal\nignoreStat = true\nfileMode = false\n";
  write(machine.home, { ".gitconfig": careless });
  git(folder, "config", "core.trustctime", "false");
  git(folder, "update-index", "--assume-unchanged", "b");
  git(folder, "update-index", "--skip-worktree", "c");
  ({ digest } = await capture());
  const editUnseen = (path: string, seed = "new") => {
    write(folder, { [path]: hashOf(seed) });
    utimesSync(at(path), LONG_AGO, LONG_AGO);
  };
  const changes = {
    "the same size and time": () => editUnseen("a"),
    "again in the same second": () => editUnseen("a", "newer"),
    "assume-unchanged": () => editUnseen("b"),
    "skip-worktree": () => editUnseen("c"),
    "a mode that git does not keep": () => chmodSync(at("d"), 0o600),
    removed: () => rmSync(at("e")),
    emptied: () => truncateSync(at("f")),
    "no longer empty": () => write(folder, { empty: "1" }),
    "now a folder": () => [rmSync(at("g")), write(folder, { "g/x": "1" })],
    "now a symlink": () => [rmSync(at("h")), symlinkSync("a", at("h"))],
    "now a secret": () => write(folder, { i: "-----BEGIN RSA PRIVATE KEY-----\n" }),
    "odd names": () => ODD_NAMES.map((path) => editUnseen(path)),
    "another folder in its place": () => [rmSync(at("left"), { recursive: true }), renameSync(at("right"), at("left"))],
    "behind a symlink": () => [renameSync(at("moved"), at("../moved")), symlinkSync("../moved", at("moved"))],
    "newly ignored": () => write(folder, { ".git/info/exclude": "untracked" }),
    "no longer ignored": () => write(folder, { ".git/info/exclude": "" }),
    "in a new repository": () => repository(at("inner")),
    "changed in that": () => editUnseen("inner/x"),
    added: () => write(folder, { "many/50a": "1" }),
  };
  for (const [name, change] of Object.entries(changes)) {
    change();
    const found = await expectExact();
    expect(found.digest, name).not.toBe(digest);
    digest = found.digest;
  }
  expect(record()).toEqual(settled);

  // Git cannot look at this file, and only warns.
  rmSync(at("loop"), { recursive: true });
  symlinkSync("loop", at("loop"));
  await expectExact();

  write(folder, { ".env": `DB_PASSWORD=${PASSWORD}` });
  expect(record()).toBeDefined();
  expect((await expectExact()).skipped).toContainEqual({ path: "quotes", reason: "secret" });
});

test("settled files are not read again after damage to their record, or without git, and obey new rules", async () => {
  const { machine, folder, at, store, record, expectExact } = await settledFolder();
  for (const field of ["index", "statIndex"]) {
    truncateSync(store.pathOf(record()[field]), 100);
    expect((await expectExact()).read).toBe(0);
  }
  write(store.emptyRepository, { HEAD: "" });
  expect((await expectExact()).read).toBe(0);
  expect(readScanCache(store)).toEqual([]);

  // Their content outlasts the captures that named it.
  const notes = join(store.emptyRepository, "../notes");
  const settled = record();
  rmSync(notes, { recursive: true });
  mkdirSync(notes);
  store.writeJson("settled", settled);
  store.writeJson("tidied", true);
  const later = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 3_600_000);
  store.removeUnused();
  later.mockRestore();
  expect(indexOfCapture(await expectExact()).files.filter((file) => !store.has(file))).toEqual([]);

  const { PATH } = process.env;
  vi.stubEnv("PATH", machine.folder("no-programs"));
  rmSync(at("a"));
  expect([(await expectExact()).read, record()]).toEqual([0, undefined]);
  vi.stubEnv("PATH", PATH);
  await expectExact();
  expect(record()).toBeDefined();

  write(folder, { b: "1" });
  expect((await expectExact({ maxFileSize: 1000 })).skipped).toEqual([{ path: "large", reason: "too-large" }]);
});

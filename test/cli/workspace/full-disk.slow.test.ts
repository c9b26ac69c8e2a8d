// The workspace and the state folder lie on a small tmpfs, in a mount namespace. ROOM lists other KiB to leave free.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { startAgent } from "../agents/agent.js";
import type { Machine, RunOptions } from "../harness.js";
import { CLI } from "../harness.js";
import { commit, git, prose, read, write } from "./files.js";
import { useWorkspaces } from "./fixture.js";
import { reportOf } from "./git/report.js";

const start = useWorkspaces();
const NO_SPACE = /no space left|out of diskspace/i;
const roomsOr = (...usual: number[]) => process.env.ROOM?.split(",").map(Number) ?? usual;

/** The machine with its `work` and its state on a small disk. This process sees that folder at `view`. */
async function withSmallDisk(machine: Machine, work: string) {
  const disk = machine.folder("disk");
  const script = 'mount -t tmpfs -o size=8m none "$0" && cp -a "$1" "$0/work" && echo && exec sleep 600';
  const { child, done } = machine.start("unshare", ["--map-root-user", "--mount", "sh", "-c", script, disk, work]);
  onTestFinished(() => void child.kill());
  const failure = await Promise.race([once(child.stdout, "data").then(() => undefined), done]);
  if (failure) throw new Error(`No tmpfs could be mounted: ${failure.stderr}`);
  const outside = `/proc/${child.pid}/root${disk}`;
  const start = (program: string, args: string[], options: RunOptions = {}) => {
    const enter = [`--target=${child.pid}`, "--user", "--mount", "--preserve-credentials"];
    const env = { ...options.env, XDG_STATE_HOME: join(disk, "state") };
    const command = ["env", "-C", join(disk, "work"), program, ...args];
    return machine.start("nsenter", [...enter, ...command], { input: options.input, env });
  };
  const run = (args: string[]) => start(process.execPath, [CLI, ...args]).done;
  const free = () => rmSync(join(outside, "filler"), { force: true });
  const leave = (kib: number) => {
    const { bavail, bsize } = statfsSync(outside);
    writeFileSync(join(outside, "filler"), Buffer.alloc(bavail * bsize - kib * 1024));
  };
  const ok = async (args: string[]) => {
    const ran = await run(args);
    expect(ran.code, ran.stderr).toBe(0);
    return ran;
  };
  // Git does not work through that path, so the folder is copied.
  const copy = (from: string, to: string) => execFileSync("cp", ["-aT", from, to]);
  const view = join(outside, "work");
  const copyIn = () => copy(work, view);
  const report = () => {
    const folder = mkdtempSync(join(machine.root, "copy-"));
    copy(view, folder);
    return reportOf(folder);
  };
  return { small: { ...machine, start, run, ok }, view, copyIn, report, free, leave };
}

/** An unpushed commit with 200 KB that only the history holds, and a staged and an untracked file of 40 KB each. */
function doWork(work: string) {
  commit(work, { "committed.txt": prose(1, 260_000) });
  commit(work, { "committed.txt": "short" });
  git(write(work, { "staged.txt": prose(2, 40_000) }), "add", "-A");
  write(work, { "draft.txt": prose(3, 40_000) });
}

async function setUp() {
  const machine = await start();
  const { work } = machine.clone();
  const disk = await withSmallDisk(machine, work);
  /** Flush must name the cause or have saved everything, and must save everything once there is room. */
  async function expectFlushToBeExact() {
    const { code, stderr } = await disk.small.run(["flush"]);
    disk.free();
    if (code !== 0) {
      expect(stderr).toMatch(NO_SPACE);
      await disk.small.ok(["flush"]);
    }
    await machine.restore("latest", machine.folder("fresh"));
    expect(reportOf(machine.folder("fresh"))).toEqual(disk.report());
  }
  return { ...disk, machine, work, expectFlushToBeExact };
}

it.each(roomsOr(150))("a save with %i KiB free names the cause, and flush is exact", async (kib) => {
  const { work, small, copyIn, leave, expectFlushToBeExact } = await setUp();
  await small.ok(["save", "-w", "."]);
  doWork(work);
  copyIn();
  leave(kib);
  expect((await small.run(["save", "-w", "."])).stderr).toMatch(NO_SPACE);
  await expectFlushToBeExact();
});

it.each(roomsOr(0, 60))("a hook with %i KiB free names the cause, and flush is exact", async (kib) => {
  const { machine, work, small, view, copyIn, leave, expectFlushToBeExact } = await setUp();
  const agent = await startAgent(small, view);
  const turn = (prompt: string) => {
    agent.add("user", prompt);
    agent.say("Done");
    return agent.hook("Stop", { cwd: join(machine.root, "disk/work") });
  };
  await turn("One");
  doWork(work);
  copyIn();
  leave(kib);
  expect((await turn("Two")).stdout).toMatch(NO_SPACE);
  await expectFlushToBeExact();
  expect((await machine.ok(["cat", "latest", "history"])).stdout).toBe(read(agent.transcript, ""));
});

// The disk fills while git adds the commits, and while the files are written.
it.each(roomsOr(550, 720))("a restore with %i KiB free changes nothing, and works once there is room", async (kib) => {
  const { machine, work, small, view, report, leave, free } = await setUp();
  doWork(work);
  const { id } = await machine.save(work);
  write(view, { "draft.txt": prose(4, 40_000) });
  const before = report();
  leave(kib);
  const { code, stderr } = await small.run(["restore", id, "-w", "."]);
  expect([code, stderr, report()]).toEqual([1, expect.stringMatching(NO_SPACE), before]);
  expect(stderr).not.toContain("midway");
  free();
  await small.ok(["restore", id, "-w", "."]);
  expect(report()).toEqual(reportOf(work));
});

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { CLI, newMachine } from "../cli/harness.js";
import type { Driver } from "./drivers/driver.js";
import type { Model } from "./model/server.js";

const PROGRAMS = fileURLToPath(new URL("node_modules", import.meta.url));
const TIME_LIMIT_MS = 150_000;

/** Throws unless this process is in the private network that run.sh makes. */
export function checkNetworkIsPrivate() {
  if (Object.keys(networkInterfaces()).join() !== "lo")
    throw new Error("A coding agent runs only in a network that has nothing but loopback. Use `npm run test:agents`.");
}

/**
 * A machine of its own with one coding agent and `cairn` on its PATH, an empty home and an empty folder `project`. It
 * has no variable of the real environment, and is removed when the test ends.
 */
export function newSandbox(driver: Driver, model: Model, variables: Record<string, string>, projectName = "app") {
  checkNetworkIsPrivate();
  const machine = newMachine(variables);
  const [project, bin] = [machine.folder(projectName), machine.folder("bin")];
  symlinkSync(CLI, join(bin, "cairn"));
  symlinkSync(join(PROGRAMS, driver.program), join(bin, driver.name));
  Object.assign(machine.env, {
    PATH: [bin, dirname(process.execPath), "/usr/bin", "/bin"].join(":"),
    SHELL: "/bin/bash",
    ...driver.configure({ home: machine.home, project, modelUrl: model.url }),
  });

  /** Starts a command in the project. It is killed at the time limit, or when the test ends. */
  function start(command: string, env = {}) {
    const child = spawn("bash", ["-c", command], {
      cwd: project,
      env: { ...machine.env, ...env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
    const killAll = () => child.exitCode === null && child.signalCode === null && killTree(child.pid);
    const timer = setTimeout(killAll, TIME_LIMIT_MS);
    onTestFinished(() => void killAll());
    const done = once(child, "close").then(([code]) => {
      clearTimeout(timer);
      return { code, output };
    });
    return { child, done, killAll };
  }

  /** Runs a command that must succeed, and returns what it printed. */
  async function run(command: string, env = {}) {
    const { code, output } = await start(command, env).done;
    if (code !== 0) throw new Error(`${command} exited with ${code}:\n${output}`);
    return output;
  }

  function makeRepository() {
    writeFileSync(join(project, "README.md"), "An app.\n");
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    for (const args of [
      ["init", "-qb", "main"],
      ["add", "."],
      [...identity, "commit", "-qm", "Start"],
    ])
      execFileSync("git", args, { cwd: project, env: machine.env });
  }

  return {
    ...machine,
    project,
    start,
    run,
    makeRepository,
    /** Runs `cairn --json` in the project, and parses what it prints. */
    cairn: (...args: string[]) => machine.json(args, { cwd: project }),
    /** The text of a file in the project, or undefined if there is none. */
    read: (path: string) => (existsSync(join(project, path)) ? readFileSync(join(project, path), "utf8") : undefined),
  };
}
export type Sandbox = ReturnType<typeof newSandbox>;

/** Kills a process and its descendants, which an agent puts in process groups of their own. None gets to react. */
function killTree(pid: number) {
  try {
    process.kill(pid, "SIGSTOP");
    for (const child of childrenOf(pid)) killTree(child);
    process.kill(pid, "SIGKILL");
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

function childrenOf(pid: number): number[] {
  const { stdout } = spawnSync("ps", ["-o", "pid=", "--ppid", String(pid)], { encoding: "utf8" });
  return (stdout.match(/\d+/g) ?? []).map(Number);
}

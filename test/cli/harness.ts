import { spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

type Env = Record<string, string | undefined>;
export interface RunOptions {
  cwd?: string;
  env?: Env;
  input?: string | Uint8Array;
}
export interface Ran {
  code: number | null;
  stdout: string;
  stderr: string;
  bytes: Buffer;
}

/**
 * A machine of its own for the running test: an empty home, and no variable of the real one but PATH.
 * It runs the built CLI, and is removed when the test ends.
 */
export function newMachine(variables: Env = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "cairn-cli-")));
  const home = join(root, "home");
  const temporary = join(root, "tmp");
  for (const path of [home, temporary]) mkdirSync(path);
  const env: Env = { PATH: process.env.PATH, HOME: home, TMPDIR: temporary, GIT_CONFIG_NOSYSTEM: "1", ...variables };
  onTestFinished(destroy);

  /** Ends the machine's processes and deletes its files, as when a sandbox is thrown away. */
  function destroy() {
    killProcessesWithHomeIn(root);
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  }

  /** Starts any program. `child` is there for tests that kill it. */
  function start(program: string, args: string[], options: RunOptions = {}) {
    const child = spawn(program, args, { cwd: options.cwd ?? root, env: { ...env, ...options.env } });
    const out: Buffer[] = [];
    const err: Buffer[] = [];
    child.stdout.on("data", (chunk) => out.push(chunk));
    child.stderr.on("data", (chunk) => err.push(chunk));
    // A program may exit without reading its input.
    child.stdin.on("error", () => {}).end(options.input);
    const done = new Promise<Ran>((resolve, reject) => {
      child.on("error", reject).on("close", (code) => {
        const bytes = Buffer.concat(out);
        resolve({ code, bytes, stdout: bytes.toString(), stderr: Buffer.concat(err).toString() });
      });
    });
    return { child, done };
  }

  const run = (args: string[], options?: RunOptions) => start(process.execPath, [CLI, ...args], options).done;

  /** Runs a command that must succeed. */
  async function ok(args: string[], options?: RunOptions) {
    const ran = await run(args, options);
    if (ran.code !== 0) throw new Error(`cairn ${args.join(" ")} exited with ${ran.code}:\n${ran.stderr}`);
    return ran;
  }

  /** Runs a command that must succeed, with `--json`, and parses what it prints. */
  const json = async (args: string[], options?: RunOptions) =>
    JSON.parse((await ok(["--json", ...args], options)).stdout);

  /** Makes a folder under the machine's root. */
  function folder(...names: string[]) {
    const path = join(root, ...names);
    mkdirSync(path, { recursive: true });
    return path;
  }

  /** The process ids of the residents that its hooks have started. */
  function residents() {
    const parentOf = (pid: number) => Number(/^PPid:\s+(\d+)/m.exec(listOf(pid, "status").join())?.[1]);
    const isResident = (pid: number) => listOf(pid, "cmdline").includes("--resident");
    // A resident's child has its command line too, until it has started its own program.
    return processesWithHomeIn(root).filter((pid) => !isResident(parentOf(pid)) && isResident(pid));
  }

  return { root, home, env, start, run, ok, json, folder, destroy, residents };
}
export type Machine = ReturnType<typeof newMachine>;

/** Ends what has outlived its command, such as a hook's background process, which would go on writing under `root`. */
function killProcessesWithHomeIn(root: string) {
  for (let pids = processesWithHomeIn(root); pids.length > 0; pids = processesWithHomeIn(root)) {
    for (const pid of pids) {
      try {
        process.kill(pid, "SIGKILL");
      } catch (error) {
        if (error.code !== "ESRCH") throw error;
      }
    }
  }
}

function processesWithHomeIn(root: string) {
  const pids = (existsSync("/proc") ? readdirSync("/proc") : []).map(Number).filter(Number.isInteger);
  return pids.filter((pid) => listOf(pid, "environ").some((variable) => variable.startsWith(`HOME=${root}/`)));
}

function listOf(pid: number, file: "environ" | "cmdline" | "status"): string[] {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8").split("\0");
  } catch {
    // The process has ended.
    return [];
  }
}

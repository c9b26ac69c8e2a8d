// A hook runs after each of an agent's tool calls, and would spend most of its time loading and compiling code. So a
// conversation gets a resident: the same `cairn hook` command, left running. Later hooks hand it their input.
//
// 1. The hook connects to the address on the resident's card, and writes the card's key.
// 2. The resident writes `READY`, to show that it runs. A hook that gives up waiting has then not sent its event, so the
//    resident cannot record that a second time, after later ones.
// 3. The hook writes a `Request` as one line of JSON.
// 4. The resident writes a `Printout` as JSON, and closes. If it closes without one, the hook does the work itself.
//
// This file is part of the launcher, so what it imports adds to the time of every hook.
import { readlinkSync, statSync } from "node:fs";
import { join } from "node:path";

export const READY = "\n";

export interface Request {
  /** From `describeSurroundings`. */
  surroundings: string;
  cwd: string;
  /** What the agent gave the hook on standard input. */
  input: string;
}

/** A shell changes these as it goes, and Cairn reads none of them. */
const SHELL_VARIABLES = new Set(["_", "PWD", "OLDPWD", "SHLVL"]);

/**
 * The command, installation, user, variables and file systems of this process. A resident takes no flag and no variable
 * from a request: it only compares this with its own.
 */
export function describeSurroundings(args: string[]): string {
  const program = join(import.meta.dirname, "cli.cjs");
  return JSON.stringify({
    command: [process.execPath, process.execArgv, program, args],
    installedAt: statSync(program).ctimeMs,
    user: [process.geteuid?.(), process.getgroups?.()],
    variables: Object.entries(process.env)
      .filter(([name]) => !SHELL_VARIABLES.has(name))
      .sort(),
    // Containers may share their network and home folder, and still see other files.
    mounts: readlinkSync("/proc/self/ns/mnt"),
    root: statSync("/").ino,
  });
}

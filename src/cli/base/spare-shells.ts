// To start a program Node first copies itself, and for a resident that takes longer than most git commands do. So while
// it is idle it starts some shells, and each of those later turns into one program.
import { type ChildProcess, spawn } from "node:child_process";
import { resolve } from "node:path";
import { shellWord } from "../../formats/text/shell.js";

/** A hook runs git this many times after a commit, if that is pushed. */
const SPARES = 5;

/** Each ends by itself with this process, when its input closes. */
const spares = new Set<ChildProcess>();

export function prepareSpareShells(): void {
  for (let count = spares.size; count < SPARES; count++) {
    const shell = spawn("/bin/sh", { cwd: "/" });
    const drop = (): void => void spares.delete(shell);
    spares.add(shell.on("error", drop).on("exit", drop));
  }
}

/** Runs a program that reads no input. Undefined if no shell is spare. */
export function runInSpareShell(words: string[], cwd: string, env: Record<string, string>): ChildProcess | undefined {
  const [shell] = spares;
  if (!shell) return undefined;
  spares.delete(shell);
  // Only the variables that differ are set, because a shell refuses to set some that it passes on, such as `UID`.
  const removed = Object.keys(process.env).filter((name) => env[name] === undefined);
  const changed = Object.entries(env).filter(([name, value]) => value !== process.env[name]);
  const script = [
    `command cd -P ${shellWord(resolve(cwd))} || exit`,
    ...removed.map((name) => `unset ${shellWord(name)}`),
    ...changed.map(([name, value]) => `export ${shellWord(`${name}=${value}`)}`),
    `exec ${words.map(shellWord).join(" ")} </dev/null`,
  ];
  shell.stdin?.on("error", () => {}).end(`${script.join("\n")}\n`);
  return shell;
}

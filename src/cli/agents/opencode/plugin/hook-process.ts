import { spawn } from "node:child_process";

const TIME_LIMIT_MS = 60_000;

/** Runs the hook once its input is complete, and resolves with what the hook has to tell the user. */
export type PreparedHook = () => Promise<string>;

/**
 * Starts a shell that gives `event` to the hook when the returned function is called, or else when opencode's process
 * ends, which closes the shell's input. opencode tells a plugin nothing when a signal kills it.
 */
export function prepareHook(command: string, event: object): PreparedHook {
  const shell = spawn("/bin/sh", ["-c", `event=$(cat); printf %s "$event" | ${command}`], {
    detached: true,
    stdio: ["pipe", "ignore", "pipe"],
  });
  let remark = "";
  shell.stderr.on("data", (chunk) => (remark += chunk));
  shell.on("error", (error) => (remark = `Cairn: ${error.message}`));
  const ended = new Promise((resolve) => shell.on("close", resolve));
  shell.stdin.on("error", () => {}).write(JSON.stringify(event));

  return async () => {
    shell.stdin.end();
    // A hook that hangs is left to itself, so that opencode goes on.
    await Promise.race([ended, new Promise((resolve) => setTimeout(resolve, TIME_LIMIT_MS).unref())]);
    return remark.trim();
  };
}

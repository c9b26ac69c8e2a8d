import { spawn } from "node:child_process";
import { tmpdir } from "node:os";

/** Starts `cairn ARGS` as a process that outlives this one, and whatever started it. */
export function startInBackground(args: string[]): void {
  spawn(process.execPath, [process.argv[1] ?? "", ...args], { cwd: tmpdir(), detached: true, stdio: "ignore" })
    .on("error", () => {})
    .unref();
}

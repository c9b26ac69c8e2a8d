import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { withFolder } from "./folder.js";
import { realText } from "./text.js";

/** Calls a method of the `Driver` in python/bench/driver.py. */
export type Driver = <Result = void>(command: string, options?: object) => Promise<Result>;

let isSetUp = false;

/** Gives work a Python process, which may take up to `textLength` characters of the benchmark's text. */
export function withPython<Result>(textLength: number, work: (driver: Driver) => Promise<Result>): Promise<Result> {
  if (!isSetUp) execFileSync("python/check", ["--version"], { stdio: ["ignore", "ignore", 2] });
  isSetUp = true;
  return withFolder(async (folder) => {
    const text = join(folder, "text");
    await writeFile(text, realText()(textLength));
    const python = spawn("python/.venv/bin/python", ["python/bench/driver.py", text], { stdio: ["pipe", "pipe", 2] });
    const ended = once(python, "close");
    const answers = createInterface({ input: python.stdout })[Symbol.asyncIterator]();
    try {
      return await work(async (command, options = {}) => {
        python.stdin.write(`${JSON.stringify([command, options])}\n`);
        const { done, value } = await answers.next();
        if (done) throw new Error(`Python failed in ${command}`);
        return JSON.parse(value);
      });
    } finally {
      python.kill();
      await ended;
    }
  });
}

import { execFile } from "node:child_process";
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { millisecondsOf } from "./measures.js";
import { realText } from "./text.js";

export const CLI = resolve("dist/cli.js");
const GIT = "git -c user.name=Bench -c user.email=bench@example.com -c gc.auto=0";
/** The packages hold less text than a large project, so its files are overlapping stretches of this much. */
const TEXT_LENGTH = 10_000_000;

export interface Usage {
  milliseconds: number;
  peakBytes: number;
}

/** A repository in a home of its own, with `files` files of real text that are not yet committed. */
export async function newProject(root: string, server: { url: string; token: string }, files: number, size: number) {
  const [home, folder, report] = ["home", "project", "usage"].map((name) => join(root, name));
  const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: "1" };
  const run = (program: string, args: readonly string[], input = "", variables = {}) => {
    const options = { cwd: folder, env: { ...env, CAIRN_URL: server.url, CAIRN_TOKEN: server.token, ...variables } };
    const running = promisify(execFile)(program, args, options);
    running.child.stdin.on("error", () => {}).end(input);
    return running;
  };
  const shell = (line: string) => run("sh", ["-c", line]);
  const pathOf = (index: number): string => `src/${Math.floor(index / 50)}/${index}.txt`;

  const text = realText()(TEXT_LENGTH);
  mkdirSync(home);
  for (let index = 0; index < files; index++) {
    const start = (index * size + index) % (TEXT_LENGTH - size);
    mkdirSync(dirname(join(folder, pathOf(index))), { recursive: true });
    writeFileSync(join(folder, pathOf(index)), text.slice(start, start + size));
  }
  await shell("git init -qb main && git remote add origin https://example.com/project.git");

  return {
    home,
    folder,
    run,
    pathOf,
    edit: (index: number) => appendFileSync(join(folder, pathOf(index)), text.slice(index, index + 200)),
    commit: ["sh", ["-c", `${GIT} add -A && ${GIT} commit -qm Change`]] as const,
    /** A commit that is on a remote is no part of a checkpoint, so after this the files are all that there is to save. */
    markAsPushed: () => shell("git update-ref refs/remotes/origin/main HEAD"),
    /** Runs a program under GNU time. The peak is that of the largest process. */
    async usageOf(program: string, args: readonly string[], input = ""): Promise<Usage> {
      const timed = ["--format=%M", `--output=${report}`, program, ...args];
      const milliseconds = await millisecondsOf(() => run("time", timed, input));
      return { milliseconds, peakBytes: 1024 * Number(readFileSync(report, "utf8")) };
    },
  };
}

export type Project = Awaited<ReturnType<typeof newProject>>;

import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import { dirname, join, resolve } from "node:path";
import { statIfPresent } from "../../base/disk.js";
import { CliError, hasCode, isAboutFullDisk } from "../../base/errors.js";
import { runInSpareShell } from "../../base/spare-shells.js";

/**
 * Variables that are not passed on to git. They are set when Cairn runs in a git hook or under `git rebase --exec`, and
 * would point git at another repository or index.
 */
const INHERITED =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|NAMESPACE|PREFIX|GRAFT_FILE|SHALLOW_FILE|QUARANTINE_PATH|CONFIG|\w+_PATHSPECS)$/;
const SETTINGS = [
  `core.hooksPath=${devNull}`,
  "core.fsmonitor=false",
  "gc.auto=0",
  // A workspace's files can look like a bare repository, whose settings git must not obey.
  "safe.bareRepository=explicit",
  "maintenance.auto=false",
  // Git packs and pushes the real commits, so those must be checked, and not what `git replace` shows in their place.
  "core.useReplaceRefs=false",
];
const VARIABLES = {
  GIT_OPTIONAL_LOCKS: "0",
  GIT_TERMINAL_PROMPT: "0",
  LC_ALL: "C",
  // `info/grafts` hides a commit's real parents, which a restore needs. No file can have this name.
  GIT_GRAFT_FILE: join(devNull, "none"),
};
/** These keep SSH, git and Git Credential Manager from opening a window that asks for a password. */
const NO_DIALOGS = { SSH_ASKPASS: "", SSH_ASKPASS_REQUIRE: "never", GCM_INTERACTIVE: "never" };

const NOT_FOUND = "not found";
const SHELL_FOUND_NO_PROGRAM = 127;

/** The reason of a `GitError` when the time limit has ended git. */
export const TOOK_TOO_LONG = "it took too long";
/** The time limit of a git command that talks to a remote. */
export const REMOTE_TIMEOUT_MS = 10 * 60_000;
/** The author of the commits that Cairn makes, so that it works where the user has set no git identity. */
export const CAIRN_IDENTITY = {
  GIT_AUTHOR_NAME: "Cairn",
  GIT_AUTHOR_EMAIL: "cairn@localhost",
  GIT_COMMITTER_NAME: "Cairn",
  GIT_COMMITTER_EMAIL: "cairn@localhost",
};

export interface GitOptions {
  env?: Record<string, string>;
  input?: string;
  timeoutMs?: number;
  /** Settings, as `KEY=VALUE`, that take the place of Cairn's own. */
  settings?: string[];
  /** A file to use as standard input, in place of `input`. */
  inputFile?: string;
  /** A file that standard output is written to, instead of being returned. */
  outputFile?: string;
  /** Takes anything on standard error for a failure, whatever the exit status. */
  failsOnWarning?: boolean;
  /** Runs git without the terminal, on which SSH would ask for a password or about an unknown host. */
  unattended?: boolean;
}

export class GitError extends CliError {
  /** What git said, on one line. */
  readonly reason: string;

  constructor(command: string, reason: string) {
    super("FAILED", `git ${command} failed: ${reason}`);
    this.reason = reason;
  }
}

/** Whether git ran and said no. A full disk is no answer to what it was asked. */
export const isRefusalOfGit = (error: unknown): error is GitError =>
  error instanceof GitError && !isAboutFullDisk(error.reason);

/** Runs git in a folder, without the user's hooks and without prompts of its own. */
export function gitBytes(folder: string, args: string[], options: GitOptions = {}): Promise<Buffer> {
  const inherited = Object.entries(process.env).filter(([name]) => !INHERITED.test(name));
  const env = { ...Object.fromEntries(inherited), ...VARIABLES, ...(options.unattended && NO_DIALOGS) };
  // Git is held to the folder. It would otherwise use a repository above it if `.git` is damaged, and read and write
  // another folder's files if `core.worktree` names one, as it does in a copy of a repository.
  const bounds = statIfPresent(join(folder, ".git")) && {
    GIT_CEILING_DIRECTORIES: dirname(folder),
    GIT_WORK_TREE: resolve(folder),
  };
  const given = options.input === undefined ? "ignore" : "pipe";
  const input = options.inputFile === undefined ? given : openSync(options.inputFile, "r");
  const file = options.outputFile === undefined ? "pipe" : openSync(options.outputFile, "w", 0o600);
  const words = [...SETTINGS, ...(options.settings ?? [])].flatMap((setting) => ["-c", setting]).concat(args);
  const variables = { ...env, ...bounds, ...options.env };
  const needsOnlyPipes = input === "ignore" && file === "pipe" && !options.unattended;
  const child =
    (needsOnlyPipes ? runInSpareShell(["git", ...words], folder, variables) : undefined) ??
    spawn("git", words, { cwd: folder, env: variables, stdio: [input, file, "pipe"], detached: options.unattended });
  for (const opened of [input, file]) if (typeof opened === "number") closeSync(opened);
  const [output, errors]: [Buffer[], Buffer[]] = [[], []];
  child.stdout?.on("data", (chunk: Buffer) => output.push(chunk));
  child.stderr?.on("data", (chunk: Buffer) => errors.push(chunk));
  // A write error is ignored: git may exit before it has read its input, and its exit status then reports the failure.
  child.stdin?.on("error", () => {});
  child.stdin?.end(options.input);

  return new Promise((resolve, reject) => {
    const fail = (reason: string): void => reject(new GitError(args[0] ?? "", reason));
    const timer = options.timeoutMs
      ? setTimeout(() => {
          if (options.unattended) killGroup(child);
          else child.kill();
          // Git's helper for HTTP or SSH may outlive it and hold these open, which would keep this process from ending.
          for (const pipe of child.stdio) pipe?.destroy();
          fail(TOOK_TOO_LONG);
        }, options.timeoutMs).unref()
      : undefined;
    const failToRun = (why: string): void => fail(`git could not be run (${why})`);
    child.on("error", (error) => failToRun(hasCode(error, "ENOENT") ? NOT_FOUND : error.message));
    child.on("close", (status) => {
      clearTimeout(timer);
      if (status === 0 && !(options.failsOnWarning && errors.length > 0)) return resolve(Buffer.concat(output));
      if (status === SHELL_FOUND_NO_PROGRAM) return failToRun(NOT_FOUND);
      const said = Buffer.concat(errors)
        .toString()
        .trim()
        .split(/\s*\n\s*/)
        .slice(0, 3)
        .join(" ");
      fail(said.replace(/(:\/\/)[^\s/]*@/g, "$1") || `exit status ${status}`);
    });
  });
}

/** Ends a detached process, and those that it has started. */
function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid) process.kill(-pid);
  } catch (error) {
    if (!hasCode(error, "ESRCH", "EPERM")) throw error;
  }
}

export async function git(folder: string, args: string[], options?: GitOptions): Promise<string> {
  return (await gitBytes(folder, args, options)).toString().replace(/\n$/, "");
}

/** Like `git`, but returns undefined if git fails. Many git commands answer "no" through their exit status. */
export async function tryGit(folder: string, args: string[], options?: GitOptions): Promise<string | undefined> {
  try {
    return await git(folder, args, options);
  } catch (error) {
    if (isRefusalOfGit(error)) return undefined;
    throw error;
  }
}

/** The full id of the commit that `name` stands for, or undefined if the repository does not have it. */
export function findCommit(folder: string, name: string, options?: GitOptions): Promise<string | undefined> {
  return tryGit(folder, ["rev-parse", "--quiet", "--verify", "--end-of-options", `${name}^{commit}`], options);
}

/**
 * Makes a remote's address absolute if it is a path. Git treats an address as a path if no colon comes before its first
 * slash.
 */
export function absoluteRemote(url: string, from: string): string {
  return /^[^/]+:/.test(url) ? url : resolve(from, url);
}

/**
 * A remote's URL without its password. An HTTP URL also loses its user name and its query, because either is often a
 * token.
 */
export function withoutCredentials(url: string): string {
  const [, helper, address = ""] = /^([\w+.-]+::)(.*)$/s.exec(url) ?? [];
  if (helper) return helper + withoutCredentials(address);
  if (/^([\w+.-]+[+-])?https?:\/\//i.test(url)) return url.replace(/^([^:]+:\/\/)[^/]*@/, "$1").replace(/\?.*$/, "");
  return url.replace(/^([\w+.-]+:\/\/[^/:@]*):[^/]*@/, "$1@");
}

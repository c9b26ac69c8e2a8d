import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const IDENTITY = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false"];

/** Real git, with none of the machine's settings. */
export function git(folder: string, ...args: string[]) {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", GIT_OPTIONAL_LOCKS: "0" };
  const settings = [...IDENTITY, "-c", "init.defaultBranch=main", "-c", "protocol.file.allow=always"];
  return execFileSync("git", [...settings, ...args], { cwd: folder, env, encoding: "utf8", stdio: "pipe" }).trimEnd();
}

export function write(folder: string, files: Record<string, string | Uint8Array>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export const read = (folder: string, path: string) => readFileSync(join(folder, path), "utf8");

export function commit(folder: string, files: Record<string, string | Uint8Array>) {
  git(write(folder, files), "add", "-A");
  git(folder, "commit", "-qm", `Change ${Object.keys(files)[0]}`);
  return git(folder, "rev-parse", "HEAD");
}

export function repository(folder: string, files: Record<string, string> = { "readme.md": "hello\n" }) {
  git(folder, "init", "-q");
  commit(folder, files);
  return folder;
}

/** Every file under a folder, with its mode and the hash of its content. */
export function tree(folder: string, { withGit = false } = {}, base = ""): Record<string, string> {
  const entries = readdirSync(join(folder, base)).flatMap((name): [string, string][] => {
    const path = join(base, name);
    const stats = lstatSync(join(folder, path));
    if (name === ".git" && !withGit) return [];
    if (stats.isDirectory()) return Object.entries(tree(folder, { withGit }, path));
    if (stats.isSymbolicLink()) return [[path, `-> ${readlinkSync(join(folder, path))}`]];
    return [
      [
        path,
        `${stats.mode.toString(8)} ${createHash("sha1")
          .update(readFileSync(join(folder, path)))
          .digest("hex")}`,
      ],
    ];
  });
  return Object.fromEntries(entries);
}

/** Seeded lines that do not repeat. */
export function prose(seed: number, bytes: number) {
  const letters = createHash("shake256", { outputLength: Math.ceil(bytes * 0.75) })
    .update(String(seed))
    .digest("base64");
  return letters.replace(/(.{59})./g, "$1\n").slice(0, bytes);
}

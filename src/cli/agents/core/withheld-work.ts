// Tells a secret, which is withheld on purpose, from work that is withheld along with one and would be lost.
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { GitState, Withheld } from "../../../formats/workspace/types.js";
import { MIB } from "../../../protocol/limits.js";
import { statIfPresent } from "../../base/disk.js";
import { hasSecretName, isOfSecretKind } from "../../secrets/files.js";
import type { SecretFinder } from "../../secrets/finder.js";
import { HeldSecrets } from "../../secrets/held.js";
import { isSecretSource } from "../../secrets/sources.js";
import { fromUtf16 } from "../../secrets/unwrap.js";
import { type Capture, indexOfCapture } from "../../workspace/capture/capture.js";
import { tryGit } from "../../workspace/git/run.js";

/** A larger file is more than a secret, unless its name says otherwise. */
const LARGEST_SECRET_BYTES = MIB;
/** A line with a secret may have this much besides, such as the secret's name, and still count as that secret. */
const MOST_AROUND_SECRET = 100;
/** A line that is blank, a comment, a bracket, or a variable as in `.env`. */
const FILLER = /^\W*$|^\s*#|^(export )?[A-Z][A-Z0-9_]*=\S*\s*$/;

/** Describes the files and branches that hold a secret, and also work that is on this machine only. */
export async function workWithheldBy(capture: Capture): Promise<string[]> {
  const { folder, skipped } = capture;
  const lost: string[] = [];
  const { git, nested = [] } = indexOfCapture(capture);
  const repositories = [...(git ? [{ path: "", git }] : []), ...nested];
  let finder: SecretFinder | undefined;
  for (const { path, reason } of skipped) {
    if (reason !== "secret" || isSecretSource(path)) continue;
    const file = join(folder, path);
    const around = repositories.findLast((one) => one.path === "" || path.startsWith(`${one.path}/`));
    const state = await gitStateOf(file, around?.git.withheld?.head);
    finder ??= new HeldSecrets().finder();
    if (state === "pushed" || (state === "untracked" && isOnlySecrets(file, finder))) continue;
    const advice = "Take the secret out, ignore the file, or give --allow-secret";
    lost.push(`${file} is work that is withheld for a secret in it. ${advice}`);
  }

  for (const repository of repositories)
    lost.push(...(await workInWithheldCommits(join(folder, repository.path), repository.git)));
  return lost;
}

/** The work of HEAD's withheld commits is saved as files. That of another branch or of the stash is not. */
async function workInWithheldCommits(folder: string, { withheld, unpushed, local }: GitState): Promise<string[]> {
  if (!withheld) return [];
  const lost: string[] = [];
  const showsWork = async (...args: string[]): Promise<boolean> => {
    const changed = await tryGit(folder, args);
    return changed === undefined || changed.split("\0").some((path) => path && !hasSecretName(path));
  };
  for (const branch of withheld.branches) {
    if (await showsWork("diff", "--name-only", "-z", `HEAD...refs/heads/${branch}`, "--"))
      lost.push(`The branch ${branch} in ${folder} has work in withheld commits. Rewrite them, or merge it`);
  }
  const carried = new Set(unpushed?.packs.flatMap(({ tips }) => tips));
  for (const [at, [commit]] of (local?.stash ?? []).entries()) {
    if (!carried.has(commit) && (await showsWork("stash", "show", "--include-untracked", "--name-only", "-z", commit)))
      lost.push(`${folder} has work in stash@{${at}}, which is withheld. Apply it, or drop it`);
  }
  return lost;
}

/**
 * `pushed` means that a remote has the file as it is now. A file outside a repository is `untracked`. If HEAD's newest
 * commits are withheld, they do not count as pushed, whatever the remote-tracking branches say.
 */
export async function gitStateOf(
  file: string,
  withheldHead?: Withheld["head"],
): Promise<"pushed" | "changed" | "untracked"> {
  const ask = (...args: string[]): Promise<string | undefined> =>
    tryGit(dirname(file), [...args, "--", `:(literal)${basename(file)}`]);
  const status = await ask("status", "--porcelain", "--ignored", "--untracked-files=all");
  if (status === undefined || /^[?!]/.test(status)) return "untracked";
  const isChangedSince = async (...excluded: string[]): Promise<boolean> =>
    (await ask("rev-list", "-1", "HEAD", "--not", ...excluded)) !== "";
  if (status !== "" || (await isChangedSince("--remotes"))) return "changed";
  return withheldHead && (await isChangedSince(...(withheldHead.base ? [withheldHead.base] : [])))
    ? "changed"
    : "pushed";
}

function isOnlySecrets(file: string, finder: SecretFinder): boolean {
  const stats = statIfPresent(file);
  if (!stats?.isFile()) return true;
  if (stats.size > LARGEST_SECRET_BYTES) return false;
  const bytes = readFileSync(file);
  if (isOfSecretKind(file, bytes)) return true;
  const lines = (fromUtf16(bytes) ?? bytes).toString().split("\n");
  return lines.every((line) => {
    const secretLength = finder.find(Buffer.from(line)).reduce((sum, { start, end }) => sum + end - start, 0);
    return secretLength > 0 ? line.length - secretLength <= MOST_AROUND_SECRET : FILLER.test(line);
  });
}

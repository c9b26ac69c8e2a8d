// Git LFS keeps a file's content outside git's objects, and commits only a small pointer to it.
import { join, resolve } from "node:path";
import type { StoredBytes, Unpushed } from "../../../formats/workspace/types.js";
import { readChunks, statIfPresent } from "../../base/disk.js";
import { hasSecretName, secretCheck } from "../../secrets/files.js";
import type { LocalStore } from "../local/store.js";
import { gitFoldersOf } from "./layout.js";
import { leftOutByRule, type NotCarried, unreadable } from "./not-carried.js";
import { git } from "./run.js";
import type { GitConfig } from "./settings.js";
import { MAX_UNPUSHED_BYTES } from "./unpushed.js";
import { digestOfRules, type LooseObject, type UploadRules } from "./withhold.js";

const MAX_POINTER_BYTES = 1024;
const JSON_NAME = "git-lfs";

/** The folder in which Git LFS keeps a repository's objects. */
export function lfsFolderOf(folder: string, config: GitConfig): string {
  const storage = config.findLast(({ key }) => key === "lfs.storage")?.value;
  return resolve(gitFoldersOf(folder).common, storage || "lfs", "objects");
}

export const lfsObjectPath = (lfsFolder: string, sha256: string): string =>
  join(lfsFolder, sha256.slice(0, 2), sha256.slice(2, 4), sha256);

/** Copies into the store the LFS objects that the unpushed commits and the staged files point to. */
export async function readLfsObjects(
  folder: string,
  lfsFolder: string,
  store: LocalStore,
  { unpushed, staged }: { unpushed?: Unpushed; staged: LooseObject[] },
  rules: UploadRules,
): Promise<{ lfs: StoredBytes[]; notCarried: NotCarried[] }> {
  const digest = digestOfRules(rules);
  const known = store.readJson<{ rules: string; stored: string[] }>(JSON_NAME);
  const stored = new Set(known?.rules === digest ? known.stored : []);
  const lfs: StoredBytes[] = [];
  const notCarried: NotCarried[] = [];
  let room = MAX_UNPUSHED_BYTES;
  for (const [sha256, path] of await findPointers(folder, [...(await objectsOf(folder, unpushed)), ...staged])) {
    const file = lfsObjectPath(lfsFolder, sha256);
    const size = statIfPresent(file)?.size;
    // An object that was never downloaded came from a remote.
    if (size === undefined) continue;
    const isTooLarge = size > Math.min(rules.maxFileSize, room);
    if (isTooLarge || (!stored.has(sha256) && isSecret(file, size, path, rules))) {
      notCarried.push(leftOutByRule(`an LFS object of ${path}`, isTooLarge ? "too-large" : "secret"));
      continue;
    }
    const copy =
      stored.has(sha256) && statIfPresent(store.pathOf(sha256))?.size === size
        ? { sha256, size }
        : store.put(readChunks(file, size));
    if (copy.sha256 === sha256) lfs.push(copy);
    else notCarried.push(unreadable(`an LFS object of ${path}`, "it is damaged"));
    room -= size;
  }
  store.writeJson(JSON_NAME, { rules: digest, stored: lfs.map(({ sha256 }) => sha256) });
  return { lfs, notCarried };
}

function isSecret(file: string, size: number, path: string, { isAllowed, finder }: UploadRules): boolean {
  if (isAllowed(path)) return false;
  const check = secretCheck(path, finder);
  for (const chunk of readChunks(file, size)) if (check(chunk)) return true;
  return hasSecretName(path);
}

async function objectsOf(folder: string, unpushed: Unpushed | undefined): Promise<LooseObject[]> {
  if (!unpushed) return [];
  const revisions = unpushed.packs.flatMap(({ tips, requires }) => [...tips, ...requires.map((id) => `^${id}`)]);
  const text = await git(folder, ["rev-list", "--objects", "--stdin"], { input: `${revisions.join("\n")}\n` });
  return [...text.matchAll(/^(\w+) (.+)$/gm)].map(([, object = "", path]) => ({ object, path }));
}

/** Maps the hash in each pointer among `objects` to the path of its file. */
async function findPointers(folder: string, objects: LooseObject[]): Promise<Map<string, string>> {
  if (objects.length === 0) return new Map();
  const paths = new Map(objects.map(({ object, path = "" }) => [object, path]));
  const sizes = await git(folder, ["cat-file", "--batch-check"], { input: `${[...paths.keys()].join("\n")}\n` });
  const small = [...sizes.matchAll(/^(\w+) blob (\d+)$/gm)].filter(([, , size]) => Number(size) < MAX_POINTER_BYTES);
  const input = small.map(([, object]) => `${object}\n`).join("");
  const text = await git(folder, ["cat-file", "--batch=%(objectname)"], { input });
  const pointers = text.matchAll(/^(\w+)\nversion https:\/\/git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})$/gm);
  return new Map([...pointers].map(([, object = "", sha256 = ""]) => [sha256, paths.get(object) ?? ""]));
}

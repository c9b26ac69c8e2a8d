// Finds the damage that git passes over without failing. The work behind it would otherwise be dropped without a word.
import { join } from "node:path";
import { filesUnder, type GitFolders, readText } from "./layout.js";
import { type NotCarried, unreadable } from "./not-carried.js";
import { isCarriedRef } from "./refs.js";

const INTACT_REF = /^(ref:|(?!0{40})[0-9a-f]{40})/;

/** The refs whose files are empty, zeroed or cut, as after a power cut. */
export function damagedRefs({ common }: GitFolders): NotCarried[] {
  return filesUnder(common, "refs")
    .filter((name) => (isCarriedRef(name) || name === "refs/stash") && !/\.lock$|\/\./.test(name))
    .filter((name) => {
      const text = readText(join(common, name));
      return text !== undefined && !INTACT_REF.test(text);
    })
    .map((name) => unreadable(name, "its file is damaged"));
}

/** The stash is a log with a line for each entry. Git leaves out an entry whose line or commit is damaged. */
export function damagedStash({ common }: GitFolders, listed: number): NotCarried[] {
  const lines = readText(join(common, "logs/refs/stash"))?.split("\n").filter(Boolean) ?? [];
  return lines.length > listed ? [unreadable("an entry of the stash", "it is damaged")] : [];
}

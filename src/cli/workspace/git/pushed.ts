// Which commits a save leaves to the remote. Nothing here talks to the remote: `still-pushed.ts` does, for `cairn flush`.
import { join } from "node:path";
import { hashOf } from "../../base/disk.js";
import type { LocalStore } from "../local/store.js";
import { gitFoldersOf, readShallow, readText } from "./layout.js";
import type { Ref } from "./refs.js";
import { findCommit, git } from "./run.js";

/** A remote, and what the repository remembers of it. */
export interface KnownRemote {
  name: string;
  url: string;
  /** Its remote-tracking branches. */
  branches: Ref[];
  /** The oldest commits of a shallow clone. They came from the remote, whether or not one of its branches reaches them. */
  shallow: string[];
  /** The commits that it is presumed to have, with all their ancestors. */
  presumed: string[];
}

/** What `cairn flush` learned, when a remote lacked commits that it was presumed to have or could not confirm them. */
interface Correction {
  /** The presumption that it corrects. After a fetch, a push or a new URL, it no longer applies. */
  of: string;
  confirmed: string[];
}

const JSON_NAME = "pushed";

export async function knownRemote(
  folder: string,
  { name, url }: { name: string; url: string },
  refs: Ref[],
  settings: Map<string, string>,
): Promise<KnownRemote> {
  const branches = refs.filter((ref) => ref.name.startsWith(`refs/remotes/${name}/`));
  const shallow = branches.length > 0 || wasLastFetched(folder, url) ? readShallow(gitFoldersOf(folder)) : [];
  // A push moves the remote-tracking branch even if it goes to another repository than the one that a restore fetches from.
  const pushUrl = settings.get(`remote.${name}.pushurl`);
  const pushesElsewhere = pushUrl !== undefined && pushUrl !== settings.get(`remote.${name}.url`);
  const tips = pushesElsewhere ? await lastFetchedTips(folder, branches) : branches.map(({ object }) => object);
  return { name, url, branches, shallow, presumed: [...tips, ...shallow] };
}

/** It is false for a remote that was only added, as when a clone of a template is pointed at a new, empty repository. */
function wasLastFetched(folder: string, url: string): boolean {
  // Each line of this file ends in the address, without a user's name and without `.git`.
  const address = url.replace(/^(.*:\/\/)?([^/]*@)?/, "").replace(/(\.git)?\/*$/, "");
  return readText(join(gitFoldersOf(folder).own, "FETCH_HEAD"))?.includes(`${address}\n`) ?? false;
}

/** Where a clone or a fetch last put these remote-tracking branches. One that only pushes have made is left out. */
export async function lastFetchedTips(folder: string, branches: Ref[]): Promise<string[]> {
  if (branches.length === 0) return [];
  const args = ["log", "--walk-reflogs", "--no-show-signature", "--format=%gD %gs", "--stdin"];
  const log = await git(folder, args, { input: branches.map(({ name }) => `${name}\n`).join("") });
  const pushes = new Set(log.match(/^\S+(?= update by push$)/gm));
  const tips: string[] = [];
  for (const { name, object } of branches) {
    let back = 0;
    while (pushes.has(`${name}@{${back}}`)) back++;
    const tip = back === 0 ? object : await findCommit(folder, `${name}@{${back}}`);
    if (tip) tips.push(tip);
  }
  return tips;
}

const keyOf = ({ url, presumed }: KnownRemote): string => hashOf(JSON.stringify([url, presumed]));

export const readCorrection = (store: LocalStore): Correction | undefined => store.readJson<Correction>(JSON_NAME);

/** Has later captures leave only `confirmed` to the remote. With undefined, they go by the presumption again. */
export function correctPushed(store: LocalStore, remote: KnownRemote, confirmed: string[] | undefined): void {
  if (confirmed) store.writeJson(JSON_NAME, { of: keyOf(remote), confirmed } satisfies Correction);
  else store.removeJson(JSON_NAME);
}

/** The commits that a save leaves to the remote, with all their ancestors. */
export function pushedCommits(store: LocalStore, remote: KnownRemote): string[] {
  const correction = readCorrection(store);
  return correction?.of === keyOf(remote) ? correction.confirmed : remote.presumed;
}

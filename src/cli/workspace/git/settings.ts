import { join } from "node:path";
import { isCarriedSetting, PATTERN_FILES } from "../../../formats/workspace/git-names.js";
import type { GitState } from "../../../formats/workspace/types.js";
import { type GitFolders, gitFoldersOf, readText } from "./layout.js";
import type { NotCarried } from "./not-carried.js";
import { absoluteRemote, git, withoutCredentials } from "./run.js";

/** The repository's own settings, without those of the user and the machine. */
export const readSettings = async (folder: string): Promise<Map<string, string>> =>
  settingsIn(await listConfig(folder));

/** All that git is configured with in a repository, the user's and the system's values too, in the order that git reads. */
export type GitConfig = { scope: string; key: string; value: string }[];

export async function listConfig(folder: string): Promise<GitConfig> {
  const text = await git(folder, ["config", "-z", "--show-scope", "--list"]);
  const matches = text.matchAll(/(\w+)\0([^\n\0]+)(?:\n([^\0]*))?\0/g);
  return Array.from(matches, ([, scope = "", key = "", value = "true"]) => ({ scope, key, value }));
}

export function settingsIn(config: GitConfig): Map<string, string> {
  const settings = new Map<string, string>();
  for (const { scope, key, value } of config) {
    // A key's last value counts, except that git fetches from the first of a remote's URLs.
    if ((scope === "local" || scope === "worktree") && !(key.endsWith(".url") && settings.has(key)))
      settings.set(key, value);
  }
  return settings;
}

/** The repository's remotes, with URLs that hold no credentials and work from any folder. */
export function remotesOf(folder: string, settings: Map<string, string>): { name: string; url: string }[] {
  return [...settings].flatMap(([key, url]) => {
    const name = /^remote\.(.+)\.url$/.exec(key)?.[1];
    return name && url ? { name, url: absoluteRemote(withoutCredentials(url), folder) } : [];
  });
}

/** The remote that a restore fetches commits from: the one that the branch tracks, else `origin`, else the first. */
export function chooseRemote(
  folder: string,
  settings: Map<string, string>,
  branch: string | undefined,
): Pick<GitState, "remote" | "upstream"> {
  const remotes = remotesOf(folder, settings);
  const named = (name?: string): GitState["remote"] => remotes.find((remote) => remote.name === name);
  const tracked = named(settings.get(`branch.${branch}.remote`));
  return {
    remote: tracked ?? named("origin") ?? remotes[0],
    upstream: tracked && settings.get(`branch.${branch}.merge`)?.replace("refs/heads/", ""),
  };
}

export function credentialsNotCarried(settings: Map<string, string>): NotCarried[] {
  return [...settings].flatMap(([key, url]) => {
    const [, name, kind] = /^remote\.(.+)\.(url|pushurl)$/.exec(key) ?? [];
    if (name === undefined || withoutCredentials(url) === url) return [];
    const what = kind === "url" ? "URL" : "push URL";
    return { message: `the credentials in the ${what} of the remote ${name} were left out`, lost: false };
  });
}

export function carriedSettings(folder: string, settings: Map<string, string>): [string, string][] {
  // A worktree of a bare repository sees that setting, but is not bare itself.
  const { own, common } = gitFoldersOf(folder);
  const isOurs = (key: string, value: string): boolean => key !== "core.bare" || (value === "true" && own === common);
  return [...settings]
    .filter(([key, value]) => isCarriedSetting(key, value) && isOurs(key, value))
    .map(([key, value]) => [key, withoutCredentials(key.endsWith("url") ? absoluteRemote(value, folder) : value)]);
}

/** Where one of `PATTERN_FILES` is. Each worktree has its own sparse patterns. */
export const patternFilePath = ({ own, common }: GitFolders, name: string): string =>
  join(name === "info/sparse-checkout" ? own : common, name);

/** The files of patterns that hold more than git's own comments. */
export function readPatternFiles(folders: GitFolders): [string, string][] {
  return PATTERN_FILES.map((name): [string, string] => [name, readText(patternFilePath(folders, name)) ?? ""]).filter(
    ([, text]) => /^[^#\n]/m.test(text),
  );
}

// Asks a remote for its refs, for callers that can do without an answer: it never prompts, and does not wait long.
import { plainTransports } from "./fetch.js";
import { git, isRefusalOfGit, TOOK_TOO_LONG } from "./run.js";

const TIMEOUT_MS = 15_000;
/** For this long a silent server is not asked again. Each of its submodules would otherwise wait in turn. */
const SILENT_FOR_MS = 60_000;
const silentUntil = new Map<string, number>();

/** The start of `scheme://host/path` or `host:path`, before the path. A folder stands for itself. */
const serverOf = (url: string): string => /^\w+:\/\/[^/]+|^[^/:]+:(?!\/\/)/.exec(url)?.[0] ?? url;

/** The object of each of the remote's refs, or else why it did not answer. */
export async function listRemoteRefs(
  folder: string,
  { name, url }: { name: string; url: string },
): Promise<{ refs?: Map<string, string>; failure?: string }> {
  if (Date.now() < (silentUntil.get(serverOf(url)) ?? 0)) return { failure: TOOK_TOO_LONG };
  try {
    const options = { timeoutMs: TIMEOUT_MS, env: plainTransports(), unattended: true };
    const text = await git(folder, ["ls-remote", "--", name], options);
    return { refs: new Map([...text.matchAll(/^(\w+)\t(.+)$/gm)].map(([, id = "", ref = ""]) => [ref, id])) };
  } catch (error) {
    if (!isRefusalOfGit(error)) throw error;
    if (error.reason === TOOK_TOO_LONG) silentUntil.set(serverOf(url), Date.now() + SILENT_FOR_MS);
    return { failure: error.reason };
  }
}

import type { SessionKey } from "@anthropic-ai/claude-agent-sdk";
import { lruCache } from "../../client/base/lru.js";
import { givenFields } from "../../client/base/options.js";
import type { Cairn } from "../../client/index.js";
import { unlessMissing } from "../shared/client.js";
import { mainName, projectPrefix } from "./names.js";

/** What the Claude Agent SDK makes of a working directory, such as `-home-me-app` or `C--app`. */
const FOLDER_KEY = /^([A-Za-z]-)?-[A-Za-z0-9-]*$/;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const CACHE_BYTES = 4_000_000;
const ENTRY_BYTES = 1000;

/**
 * Finds the project that a transcript is stored under. The SDK makes a key's `projectKey` from the working directory, so
 * a conversation that is resumed in another folder comes with another. It is still read and extended where it began.
 * A `projectKey` that the caller chose, such as a tenant's id, is never crossed.
 */
export class Projects {
  private readonly cairn: Cairn;
  /** By the name that the key itself would give the transcript. */
  private readonly found = lruCache<{ projectKey: string }>(CACHE_BYTES);

  constructor(cairn: Cairn) {
    this.cairn = cairn;
  }

  /** The key that the transcript is stored under. With `isNew`, the server is not asked. */
  async locate<Key extends SessionKey>(root: string | undefined, key: Key, isNew = false): Promise<Key> {
    if (!FOLDER_KEY.test(key.projectKey) || !UUID.test(key.sessionId)) return key;
    const name = mainName(root, key);
    const projectKey = this.found.get(name)?.projectKey ?? (isNew ? key.projectKey : await this.search(root, key));
    if (projectKey === undefined) return key;
    this.found.set(name, { projectKey }, { size: ENTRY_BYTES });
    return { ...key, projectKey };
  }

  /** The key's own project if that has the transcript, and else the one where it was last extended. */
  private async search(root: string | undefined, key: SessionKey): Promise<string | undefined> {
    const { cairn } = this;
    const limited = root !== undefined;
    const session = mainName(root, key);
    if ((await unlessMissing(cairn.sessions.get(session), { cairn, session, limited }))?.head) return key.projectKey;

    const prefix = projectPrefix(root, "").slice(0, -1);
    const request = cairn.sessions.list(
      givenFields({ prefix, search: key.sessionId, parentSession: root, limit: 100 }),
    );
    const sessions = await (root === undefined
      ? request.toArray()
      : unlessMissing(request.toArray(), { cairn, session: root, limited }));
    return sessions
      ?.sort((a, b) => b.lastActivityAt.localeCompare(a.lastActivityAt))
      .flatMap(({ id, head }) => {
        const [projectKey = ""] = id.slice(prefix.length).split("/");
        return head && FOLDER_KEY.test(projectKey) && id === mainName(root, { ...key, projectKey }) ? projectKey : [];
      })
      .at(0);
  }
}

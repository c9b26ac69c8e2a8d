import type { RunnableConfig } from "@langchain/core/runnables";
import { LRUCache } from "lru-cache";
import { type Cairn, isCairnError } from "../../client/index.js";
import { namespaceOf, type Place, sessionOf } from "./names.js";

const THREADS_REMEMBERED = 10_000;

/**
 * Finds the session of a thread. That is the session of the same name, with one exception under `parentSession`: a
 * token that may make names only under its own session keeps a new thread in `PARENT/THREAD`. Every token finds a
 * thread under whichever of the two names it has.
 */
export class Threads {
  private readonly cairn: Cairn;
  private readonly parentSession: string | undefined;
  private readonly sessions = new LRUCache<string, string>({ max: THREADS_REMEMBERED });
  private namePrefix: string | null | undefined;

  constructor(cairn: Cairn, parentSession: string | undefined) {
    this.cairn = cairn;
    this.parentSession = parentSession;
  }

  async placeOf({ configurable }: RunnableConfig): Promise<Place> {
    const namespace = namespaceOf(configurable?.checkpoint_ns);
    return { session: await this.sessionOf(configurable?.thread_id), namespace };
  }

  async sessionOf(threadId: unknown): Promise<string> {
    const { parentSession } = this;
    const name = sessionOf(threadId);
    if (parentSession === undefined || `${name}/`.startsWith(`${parentSession}/`)) return name;
    const session = this.sessions.get(name) ?? (await this.lookUp(name, `${parentSession}/${name}`));
    this.sessions.set(name, session);
    return session;
  }

  private async lookUp(name: string, prefixed: string): Promise<string> {
    if (this.namePrefix === undefined) this.namePrefix = (await this.cairn.me()).token.namePrefix ?? null;
    const mustPrefix = this.namePrefix !== null && !name.startsWith(this.namePrefix);
    const [forNew, other] = mustPrefix ? [prefixed, name] : [name, prefixed];
    return (await this.exists(other)) ? other : forNew;
  }

  private async exists(session: string): Promise<boolean> {
    try {
      await this.cairn.sessions.get(session);
      return true;
    } catch (error) {
      // The prefix can make a name too long, which is a BAD_REQUEST.
      if (["NOT_FOUND", "FORBIDDEN", "BAD_REQUEST"].some((code) => isCairnError(error) && error.code === code))
        return false;
      throw error;
    }
  }
}

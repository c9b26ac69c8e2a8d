import type { LRUCache } from "lru-cache";
import { lruCache } from "../../client/base/lru.js";
import { RecentValues } from "../../client/content/recent.js";
import type { SharingOptions } from "../../client/content/sharing.js";
import type { CheckpointCache } from "./cache.js";
import type { Place } from "./names.js";

/** What separates a subgraph's namespace from that of the graph that called it. */
const NAMESPACE_SEPARATOR = "|";

/**
 * The bytes that the saver knows each thread to hold. LangGraph hands over the same text many times: as the input, as a
 * node's write, in a channel, in a `Send`, and again in every subgraph. Each request copies from these, so that the text
 * is sent and stored once.
 */
export class ThreadBytes {
  private readonly cache: CheckpointCache;
  private readonly recent: LRUCache<string, RecentValues>;

  constructor(cache: CheckpointCache, maxBytes: number) {
    this.cache = cache;
    this.recent = lruCache(maxBytes);
  }

  /**
   * Runs a request with what it may copy from: the thread's recent values, and the last checkpoints of its graph and of
   * the graphs above it.
   */
  async share<Result>(place: Place, request: (options: SharingOptions) => Promise<Result>): Promise<Result> {
    const { session } = place;
    const levels = place.namespace === "" ? [] : place.namespace.split(NAMESPACE_SEPARATOR);
    const namespaces = ["", ...levels.map((_, index) => levels.slice(0, index + 1).join(NAMESPACE_SEPARATOR))];
    const related = namespaces.flatMap((namespace) => this.cache.last({ session, namespace })?.parts ?? []);
    const recent = this.of(session);
    try {
      return await request({ related, recent });
    } finally {
      this.measure(session, recent);
    }
  }

  /** Runs work that adds to a thread's recent values. */
  update(session: string, work: (recent: RecentValues) => void): void {
    const recent = this.of(session);
    work(recent);
    this.measure(session, recent);
  }

  drop(session: string): void {
    this.recent.delete(session);
  }

  private of(session: string): RecentValues {
    const recent = this.recent.get(session) ?? new RecentValues();
    if (!this.recent.has(session)) this.recent.set(session, recent, { size: recent.bytes });
    return recent;
  }

  /** Tells the cache the present size of a thread's values, unless they have been dropped meanwhile. */
  private measure(session: string, recent: RecentValues): void {
    if (this.recent.peek(session) !== recent) return;
    this.recent.delete(session);
    this.recent.set(session, recent, { size: recent.bytes });
  }
}

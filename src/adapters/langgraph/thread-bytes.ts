import type { LRUCache } from "lru-cache";
import { lruCache } from "../../client/base/lru.js";
import { RecentValues, type WholeValue } from "../../client/content/recent.js";
import type { SharingOptions } from "../../client/content/sharing.js";
import type { AttachmentContent, Cairn, HeldParts } from "../../client/index.js";
import { ByProducts, type Note } from "./by-products.js";
import type { CheckpointCache } from "./cache.js";
import { type Address, NAMESPACE_SEPARATOR, type Place } from "./names.js";

interface Thread {
  recent: RecentValues;
  byProducts: ByProducts;
}

/**
 * The bytes that the saver knows each thread to hold. LangGraph hands over the same text many times: as the input, as a
 * node's write, in a channel, in a `Send`, and again in every subgraph. Each request copies from these, so that the text
 * is sent and stored once.
 */
export class ThreadBytes {
  private readonly cairn: Cairn;
  private readonly cache: CheckpointCache;
  private readonly threads: LRUCache<string, Thread>;

  constructor(cairn: Cairn, cache: CheckpointCache, maxBytes: number) {
    this.cairn = cairn;
    this.cache = cache;
    this.threads = lruCache(maxBytes);
  }

  /**
   * Runs a request with what it may copy from: the thread's recent values and by-products, and the last checkpoints of
   * its graph and of the graphs above it.
   */
  async share<Result>(place: Place, request: (options: SharingOptions) => Promise<Result>): Promise<Result> {
    const { session } = place;
    const related = this.lastParts(session, [...namespacesAbove(place), place.namespace]);
    const thread = this.of(session);
    const { recent, byProducts } = thread;
    const readMore = (newBytes: number): Promise<boolean> => byProducts.readOne(this.cairn, session, recent, newBytes);
    try {
      return await request({ related, recent, readMore });
    } finally {
      this.measure(session, thread);
    }
  }

  /** Runs work that adds to a thread's recent values. */
  update(session: string, work: (recent: RecentValues) => void): void {
    const thread = this.of(session);
    work(thread.recent);
    this.measure(session, thread);
  }

  adoptByProducts(session: string, notes: unknown): void {
    this.of(session).byProducts.adopt(notes);
  }

  beginTurn(session: string): void {
    this.of(session).byProducts.beginTurn();
  }

  /**
   * Finds the by-products that a checkpoint leaves behind, given its parts and the attachments that go with its save.
   * Returns the notes for its metadata.
   */
  byProductsAt(
    address: Address,
    state: Map<string, Uint8Array>,
    attachments: readonly AttachmentContent[],
  ): Note[] | undefined {
    const { session, namespace } = address;
    const { recent, byProducts } = this.of(session);
    const lastParts = [...(this.cache.last(address)?.parts ?? [])];
    const values: WholeValue[] = [
      ...recent.whole(),
      ...lastParts.map(([part, { checkpoint, bytes }]) => ({ source: { checkpoint, part }, namespace, bytes })),
      ...attachments.map(({ key, name, bytes }) => ({ source: { key, attachment: name }, namespace, bytes })),
    ];
    const above = this.lastParts(session, namespacesAbove(address)).flatMap((parts) => [...parts.values()]);
    byProducts.find(
      address,
      values,
      state,
      above.map(({ bytes }) => bytes),
    );
    return namespace === "" ? byProducts.notes : undefined;
  }

  drop(session: string): void {
    this.threads.delete(session);
  }

  private lastParts(session: string, namespaces: string[]): HeldParts[] {
    return namespaces.flatMap((namespace) => this.cache.last({ session, namespace })?.parts ?? []);
  }

  private of(session: string): Thread {
    const thread = this.threads.get(session) ?? { recent: new RecentValues(), byProducts: new ByProducts() };
    if (!this.threads.has(session)) this.threads.set(session, thread, { size: thread.recent.bytes });
    return thread;
  }

  /** Tells the cache the present size of a thread's values, unless they have been dropped meanwhile. */
  private measure(session: string, thread: Thread): void {
    if (this.threads.peek(session) !== thread) return;
    this.threads.delete(session);
    this.threads.set(session, thread, { size: thread.recent.bytes });
  }
}

/** The namespaces of the graphs that called this one, from the root down. */
function namespacesAbove({ namespace }: Place): string[] {
  const levels = namespace === "" ? [] : namespace.split(NAMESPACE_SEPARATOR);
  return levels.map((_, depth) => levels.slice(0, depth).join(NAMESPACE_SEPARATOR));
}

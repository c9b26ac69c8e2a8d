import { type Cairn, type Checkpoint, LIMITS, type Session } from "../../client/index.js";

/** How many checkpoints are loaded before a person has to ask for older ones. */
const CHECKPOINTS_PER_LOAD = 10_000;
const MAX_FORKS = 1000;
/**
 * While pages of checkpoints are arriving, the view is updated no more often than this, as each update lays out the
 * tree.
 */
const UPDATE_EVERY_MS = 250;

export interface TimelineData {
  session: Session;
  /** Newest first. */
  checkpoints: Checkpoint[];
  forks: Session[];
  hasSubSessions: boolean;
  /** The cursor of the next page of older checkpoints. It is undefined once all have been loaded. */
  cursor?: string;
  loading: boolean;
  /** The error of the last load or refresh, if it failed. The list may then be incomplete or out of date. */
  error?: unknown;
}

/** A session and its checkpoints, loaded a page at a time and then kept up to date. */
export class Timeline {
  data: TimelineData;
  onChange?: (data: TimelineData) => void;
  private readonly cairn: Cairn;
  private readonly options: { signal: AbortSignal };
  /** Loads and refreshes run one after another, so that a slow response cannot overwrite the result of a later one. */
  private queue = Promise.resolve();

  constructor(cairn: Cairn, session: Session, signal: AbortSignal) {
    this.cairn = cairn;
    this.options = { signal };
    this.data = { session, checkpoints: [], forks: [], hasSubSessions: false, loading: true };
    void this.enqueue(async () => {
      await Promise.all([this.loadPages(), this.loadForksAndSubSessions()]);
    });
  }

  loadOlder(): Promise<void> {
    return this.enqueue(() => this.loadPages());
  }

  /**
   * Fetches what other clients have saved, deleted or restored. Normally it stops if the session has not changed, and
   * otherwise lists only the newer checkpoints. With `reloadAll`, it lists every loaded checkpoint again in any case.
   */
  refresh(reloadAll = false): Promise<void> {
    return this.enqueue(async () => {
      const before = this.data.session;
      const session = await this.cairn.sessions.get(before.id, this.options);
      if (!reloadAll && JSON.stringify(session) === JSON.stringify(before)) return;
      await this.loadForksAndSubSessions();
      const newer = await this.listDownTo((this.data.checkpoints[0]?.sequence ?? 0) + 1);
      // The count is read after the listing, so it includes every checkpoint that was listed. If the page holds more
      // than that, some were deleted, and only listing them all again shows which.
      const { checkpointCount } = await this.cairn.sessions.get(before.id, this.options);
      const checkpoints = [...newer, ...this.data.checkpoints];
      const reread = reloadAll || checkpoints.length > checkpointCount;
      this.update({
        session,
        checkpoints: reread ? await this.listDownTo(this.lowestSequenceToReload()) : checkpoints,
      });
    });
  }

  /** Shows a checkpoint that this page has just changed, without waiting for the next refresh. */
  replace(changed: Checkpoint): void {
    this.update({ checkpoints: this.data.checkpoints.map((old) => (old.id === changed.id ? changed : old)) });
  }

  /** Drops a checkpoint that this page has just deleted. If it was the head, `head` becomes the new one. */
  remove(id: string, head: string | null): void {
    const { session, checkpoints } = this.data;
    this.update({
      session: {
        ...session,
        head: session.head === id ? head : session.head,
        checkpointCount: session.checkpointCount - 1,
      },
      checkpoints: checkpoints.filter((checkpoint) => checkpoint.id !== id),
    });
  }

  /** A reload goes back as far as the oldest loaded checkpoint, or to the beginning if all have been loaded. */
  private lowestSequenceToReload(): number {
    return this.data.cursor === undefined ? 0 : (this.data.checkpoints.at(-1)?.sequence ?? 0);
  }

  /** Lists the session's checkpoints from the newest down to the one with this sequence number. */
  private async listDownTo(sequence: number): Promise<Checkpoint[]> {
    const found: Checkpoint[] = [];
    const query = { session: this.data.session.id, limit: LIMITS.pageItems };
    for await (const checkpoint of this.cairn.checkpoints.list(query, this.options)) {
      if (checkpoint.sequence < sequence) break;
      found.push(checkpoint);
    }
    return found;
  }

  /** Loads the next `CHECKPOINTS_PER_LOAD` older checkpoints, and shows them as they arrive. */
  private async loadPages(): Promise<void> {
    const list = this.cairn.checkpoints.list({ session: this.data.session.id, limit: LIMITS.pageItems }, this.options);
    const targetCount = this.data.checkpoints.length + CHECKPOINTS_PER_LOAD;
    let { cursor } = this.data;
    let pending: Checkpoint[] = [];
    let lastUpdateAt = 0;
    for (let loading = true; loading; ) {
      const page = await list.page(cursor);
      cursor = page.nextCursor ?? undefined;
      pending.push(...page.items);
      loading = cursor !== undefined && this.data.checkpoints.length + pending.length < targetCount;
      if (loading && Date.now() - lastUpdateAt < UPDATE_EVERY_MS) continue;
      this.update({ checkpoints: [...this.data.checkpoints, ...pending], cursor, loading });
      pending = [];
      lastUpdateAt = Date.now();
    }
  }

  private async loadForksAndSubSessions(): Promise<void> {
    const { id } = this.data.session;
    const { sessions } = this.cairn;
    const [forks, subSession] = await Promise.all([
      sessions.list({ forkedFrom: id, limit: LIMITS.pageItems }, this.options).toArray(MAX_FORKS),
      sessions.list({ parentSession: id, limit: 1 }, this.options).first(),
    ]);
    this.update({ forks, hasSubSessions: subSession !== undefined });
  }

  /** Runs `work` after all earlier work. The promise never rejects: a failure is put in `data.error`. */
  private enqueue(work: () => Promise<void>): Promise<void> {
    this.queue = this.queue.then(work).then(
      () => {
        if (this.data.error !== undefined) this.update({ error: undefined });
      },
      (error: unknown) => this.update({ error, loading: false }),
    );
    return this.queue;
  }

  private update(change: Partial<TimelineData>): void {
    this.data = { ...this.data, ...change };
    this.onChange?.(this.data);
  }
}

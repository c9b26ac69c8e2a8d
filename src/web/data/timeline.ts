import { type Cairn, type Checkpoint, isCairnError, LIMITS, type Session } from "../../client/index.js";

/** How many checkpoints are loaded before a person has to ask for older ones. */
const CHECKPOINTS_PER_LOAD = 10_000;
export const MAX_FORKS = 1000;
/**
 * While pages of checkpoints are arriving, the view is updated no more often than this, as each update lays out the
 * tree.
 */
const UPDATE_EVERY_MS = 250;

export interface TimelineData {
  session: Session;
  /** Newest first. */
  checkpoints: Checkpoint[];
  /** The id of the head of each namespace. */
  heads: ReadonlyMap<string, string>;
  /** The newest `MAX_FORKS` sessions that were forked from this one. */
  forks: Session[];
  hasMoreForks: boolean;
  hasSubSessions: boolean;
  /** The cursor of the next page of older checkpoints. It is undefined once all have been loaded. */
  cursor?: string;
  loading: boolean;
  /** Counts the loads and refreshes that have ended. */
  refreshes: number;
  /** The error of the last load or refresh, if it failed. The list may then be incomplete or out of date. */
  error?: unknown;
}

export function isAllLoaded({ loading, cursor, error }: TimelineData): boolean {
  return !loading && cursor === undefined && error === undefined;
}

export function isHead({ heads }: TimelineData, { id, namespace }: Checkpoint): boolean {
  return heads.get(namespace) === id;
}

/** Whether a checkpoint is one that a fork started with. It has no parent, but its contents are not its own doing. */
export function isForkedIn({ session }: TimelineData, { parent, sequence, role, metadata }: Checkpoint): boolean {
  // A fork of a thread copies its subgraphs' checkpoints too. A subgraph that starts later starts with an input.
  const isCopy = sequence === 1 || (role !== undefined && metadata.source !== "input");
  return session.forkedFrom !== null && parent === null && isCopy;
}

function defaultHeadOf({ head }: Session): Map<string, string> {
  return new Map(head === null ? [] : [["", head]]);
}

/** A session and its checkpoints, loaded a page at a time and then kept up to date. */
export class Timeline {
  data: TimelineData;
  onChange?: (data: TimelineData) => void;
  /** The id of the open checkpoint. Each refresh reads it again, since a change to it leaves the session as it was. */
  watched?: string;
  private readonly cairn: Cairn;
  private readonly options: { signal: AbortSignal };
  /** Loads and refreshes run one after another, so that a slow response cannot overwrite the result of a later one. */
  private queue = Promise.resolve();
  /** False until a first load has succeeded. Until then a refresh starts it again. */
  private isLoaded = false;

  constructor(cairn: Cairn, session: Session, signal: AbortSignal) {
    this.cairn = cairn;
    this.options = { signal };
    const nothing = { checkpoints: [], forks: [], hasMoreForks: false, hasSubSessions: false };
    this.data = { ...nothing, session, heads: defaultHeadOf(session), loading: true, refreshes: 0 };
    void this.enqueue(() => this.load(session));
  }

  loadOlder(): Promise<void> {
    return this.enqueue(() => this.loadPages(this.data.checkpoints, this.data.cursor));
  }

  /** Fetches what has been saved, deleted or restored, and drops what has expired. */
  refresh(): Promise<void> {
    return this.enqueue(async () => {
      const before = this.data.session;
      const session = await this.cairn.sessions.get(before.id, this.options);
      // A session that was deleted and run again has its old name, and counts its checkpoints from 1 again.
      if (!this.isLoaded || session.createdAt !== before.createdAt) return this.load(session);
      const lostSome = await this.rereadLikeliestToChange();
      if (!lostSome && JSON.stringify(session) === JSON.stringify(before)) return;
      await this.loadRelatives();
      const newer = await this.listDownTo((this.data.checkpoints[0]?.sequence ?? 0) + 1);
      // The count is read after the listing, so it includes every checkpoint that was listed. If it is lower than the
      // page expects, some were deleted, and only listing them all again shows which.
      const { checkpointCount } = await this.cairn.sessions.get(before.id, this.options);
      const expected = Math.max(before.checkpointCount, this.data.checkpoints.length) + newer.length;
      const checkpoints =
        lostSome || checkpointCount < expected
          ? await this.listDownTo(this.lowestSequenceToReload())
          : [...newer, ...this.data.checkpoints];
      this.update({ session, checkpoints, heads: await this.headsOf(session, checkpoints) });
    });
  }

  /** Shows a checkpoint that has changed, without waiting for the next refresh. */
  replace(changed: Checkpoint): void {
    this.update({ checkpoints: this.data.checkpoints.map((old) => (old.id === changed.id ? changed : old)) });
  }

  private async load(session: Session): Promise<void> {
    this.isLoaded = false;
    this.update({ session, heads: defaultHeadOf(session), checkpoints: [], cursor: undefined, loading: true });
    // Both must end before a failure is thrown, or the other would go on beside the next try.
    const outcomes = await Promise.allSettled([this.loadPages([], undefined), this.loadRelatives()]);
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    this.update({ heads: await this.headsOf(session, this.data.checkpoints) });
    this.isLoaded = true;
  }

  /**
   * Reads the open checkpoint again, and the one that expires first. Returns whether either is gone. The session does
   * not show an expiry until the sweep has run, and the browser's clock may be wrong, so the server has to be asked.
   */
  private async rereadLikeliestToChange(): Promise<boolean> {
    const { checkpoints } = this.data;
    const expiryOf = (checkpoint: Checkpoint | undefined): string => checkpoint?.expiresAt ?? "never";
    const expiresFirst = checkpoints.reduce<Checkpoint | undefined>(
      (first, next) => (next.expiresAt !== null && next.expiresAt <= expiryOf(first) ? next : first),
      undefined,
    );
    for (const known of checkpoints.filter(({ id }) => id === this.watched || id === expiresFirst?.id)) {
      try {
        const current = await this.cairn.checkpoints.get(known.id, {}, this.options);
        if (JSON.stringify(current) !== JSON.stringify(known)) this.replace(current);
      } catch (error) {
        if (isCairnError(error, "NOT_FOUND")) return true;
        throw error;
      }
    }
    return false;
  }

  /** The session names the head of the default namespace, so the others are asked for only if there are any. */
  private async headsOf(session: Session, checkpoints: Checkpoint[]): Promise<Map<string, string>> {
    const heads = defaultHeadOf(session);
    if (checkpoints.every(({ namespace }) => namespace === "")) return heads;
    const query = { session: session.id, head: true, limit: LIMITS.pageItems };
    for await (const { id, namespace, sequence } of this.cairn.checkpoints.list(query, this.options)) {
      if (sequence < (checkpoints.at(-1)?.sequence ?? 0)) break;
      if (namespace !== "") heads.set(namespace, id);
    }
    return heads;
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

  /** Loads the `CHECKPOINTS_PER_LOAD` checkpoints that follow a cursor, and shows them after `loaded` as they arrive. */
  private async loadPages(loaded: Checkpoint[], firstCursor: string | undefined): Promise<void> {
    const list = this.cairn.checkpoints.list({ session: this.data.session.id, limit: LIMITS.pageItems }, this.options);
    const checkpoints = [...loaded];
    let cursor = firstCursor;
    let lastUpdateAt = 0;
    for (let loading = true; loading; ) {
      const page = await list.page(cursor);
      cursor = page.nextCursor ?? undefined;
      checkpoints.push(...page.items);
      loading = cursor !== undefined && checkpoints.length < loaded.length + CHECKPOINTS_PER_LOAD;
      if (loading && Date.now() - lastUpdateAt < UPDATE_EVERY_MS) continue;
      this.update({ checkpoints: [...checkpoints], cursor, loading });
      lastUpdateAt = Date.now();
    }
    if (loaded.length > 0) this.update({ heads: await this.headsOf(this.data.session, checkpoints) });
  }

  private async loadRelatives(): Promise<void> {
    const { id } = this.data.session;
    const { sessions } = this.cairn;
    const [forks, subSession] = await Promise.all([
      sessions.list({ forkedFrom: id, limit: LIMITS.pageItems }, this.options).toArray(MAX_FORKS + 1),
      sessions.list({ parentSession: id, limit: 1 }, this.options).first(),
    ]);
    const hasMoreForks = forks.length > MAX_FORKS;
    this.update({ forks: forks.slice(0, MAX_FORKS), hasMoreForks, hasSubSessions: subSession !== undefined });
  }

  /** Runs `work` after all earlier work. The promise never rejects: a failure is put in `data.error`. */
  private enqueue(work: () => Promise<void>): Promise<void> {
    const end = (error?: unknown): void => this.update({ error, loading: false, refreshes: this.data.refreshes + 1 });
    this.queue = this.queue.then(work).then(() => end(), end);
    return this.queue;
  }

  private update(change: Partial<TimelineData>): void {
    this.data = { ...this.data, ...change };
    this.onChange?.(this.data);
  }
}

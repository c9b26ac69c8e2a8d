import { type Cairn, type Checkpoint, LIMITS, type Session } from "../../client/index.js";

/** How many checkpoints are loaded before a person has to ask for older ones. */
const BATCH = 10_000;
const MOST_FORKS = 1000;
const PUBLISH_EVERY_MS = 250;

export interface TimelineData {
  session: Session;
  /** Newest first. */
  checkpoints: Checkpoint[];
  forks: Session[];
  hasSubSessions: boolean;
  /** Set while older checkpoints are left to load. */
  cursor?: string;
  loading: boolean;
  /** Why the list is incomplete or out of date. */
  error?: unknown;
}

/** A session and its checkpoints, loaded a page at a time and then kept up to date. */
export class Timeline {
  data: TimelineData;
  onChange?: (data: TimelineData) => void;
  private readonly cairn: Cairn;
  private readonly options: { signal: AbortSignal };
  /** Changes run one after another, so that a slow answer cannot undo a later one. */
  private queue = Promise.resolve();

  constructor(cairn: Cairn, session: Session, signal: AbortSignal) {
    this.cairn = cairn;
    this.options = { signal };
    this.data = { session, checkpoints: [], forks: [], hasSubSessions: false, loading: true };
    void this.enqueue(async () => {
      await Promise.all([this.loadPages(), this.loadRelatives()]);
    });
  }

  loadOlder(): Promise<void> {
    return this.enqueue(() => this.loadPages());
  }

  /** Picks up what others have saved, deleted or restored. `thorough` rereads every loaded checkpoint and the forks. */
  refresh(thorough = false): Promise<void> {
    return this.enqueue(async () => {
      const before = this.data.session;
      const session = await this.cairn.sessions.get(before.id, this.options);
      if (!thorough && JSON.stringify(session) === JSON.stringify(before)) return;
      await this.loadRelatives();
      const newer = await this.listDownTo((this.data.checkpoints[0]?.sequence ?? 0) + 1);
      // Counted after the listing, a session has at least what is loaded, unless something was deleted.
      const { checkpointCount } = await this.cairn.sessions.get(before.id, this.options);
      const checkpoints = [...newer, ...this.data.checkpoints];
      const reread = thorough || checkpoints.length > checkpointCount;
      this.update({ session, checkpoints: reread ? await this.listDownTo(this.oldestWanted()) : checkpoints });
    });
  }

  /** Takes in a change that this page made itself. */
  replace(changed: Checkpoint): void {
    this.update({ checkpoints: this.data.checkpoints.map((old) => (old.id === changed.id ? changed : old)) });
  }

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

  private oldestWanted(): number {
    return this.data.cursor === undefined ? 0 : (this.data.checkpoints.at(-1)?.sequence ?? 0);
  }

  private async listDownTo(sequence: number): Promise<Checkpoint[]> {
    const found: Checkpoint[] = [];
    const query = { session: this.data.session.id, limit: LIMITS.pageItems };
    for await (const checkpoint of this.cairn.checkpoints.list(query, this.options)) {
      if (checkpoint.sequence < sequence) break;
      found.push(checkpoint);
    }
    return found;
  }

  private async loadPages(): Promise<void> {
    const list = this.cairn.checkpoints.list({ session: this.data.session.id, limit: LIMITS.pageItems }, this.options);
    const most = this.data.checkpoints.length + BATCH;
    let { cursor } = this.data;
    let fresh: Checkpoint[] = [];
    let published = 0;
    for (let loading = true; loading; ) {
      const page = await list.page(cursor);
      cursor = page.nextCursor ?? undefined;
      fresh.push(...page.items);
      loading = cursor !== undefined && this.data.checkpoints.length + fresh.length < most;
      if (loading && Date.now() - published < PUBLISH_EVERY_MS) continue;
      this.update({ checkpoints: [...this.data.checkpoints, ...fresh], cursor, loading });
      fresh = [];
      published = Date.now();
    }
  }

  private async loadRelatives(): Promise<void> {
    const { id } = this.data.session;
    const { sessions } = this.cairn;
    const [forks, subSession] = await Promise.all([
      sessions.list({ forkedFrom: id, limit: LIMITS.pageItems }, this.options).toArray(MOST_FORKS),
      sessions.list({ parentSession: id, limit: 1 }, this.options).first(),
    ]);
    this.update({ forks, hasSubSessions: subSession !== undefined });
  }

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

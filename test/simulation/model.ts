// What the store must hold, kept the simple way: whole copies in memory.

/** What a save does to each part that it names. */
export type Changes = Record<string, null | { bytes: Buffer; append?: boolean }>;

export interface Expected {
  id: string;
  session: string;
  key: string | null;
  /** Where its other parts come from: its parent, or a fork's source. */
  from: string | null;
  changes: Changes;
  createdAt: number;
  ttlSeconds: number | null;
  pinned: boolean;
  /** "unsure" while a request that may remove it overlaps. The next audit settles it. */
  state: "live" | "unsure" | "gone";
  /** How many requests to remove it have begun. */
  removals: number;
  attachments: Map<string, Buffer | undefined>;
  /** The attachments that came with its save. A later one may have raced with its removal, and outlive it. */
  attachedInSave: Map<string, Buffer>;
  parts?: Map<string, Buffer>;
}

export const WINDOW = 30 * 86_400_000;

export class OwnerModel {
  readonly id: string;
  readonly token: string;
  readonly checkpoints = new Map<string, Expected>();
  readonly sessions = ["a", "b"];
  /**
   * For each session: counts of the requests that may move its head (`begun`, and still `active`), counts of those that
   * delete it (`deletions`, and still `deleting`), and its `head`, where the model knows it.
   */
  readonly activity = new Map();

  constructor(id: string, token: string) {
    this.id = id;
    this.token = token;
  }

  activityOf(session: string) {
    if (!this.activity.has(session))
      this.activity.set(session, { begun: 0, active: 0, deletions: 0, deleting: 0, head: null });
    return this.activity.get(session);
  }

  /**
   * The whole content of each part of a checkpoint. Undefined until the saves of all its ancestors have been answered.
   */
  partsOf(checkpoint: Expected | undefined): Map<string, Buffer> | undefined {
    if (!checkpoint || checkpoint.parts) return checkpoint?.parts;
    const inherited = checkpoint.from === null ? new Map() : this.partsOf(this.checkpoints.get(checkpoint.from));
    if (!inherited) return undefined;
    const parts = new Map(inherited);
    for (const [name, change] of Object.entries(checkpoint.changes)) {
      if (change === null) parts.delete(name);
      else
        parts.set(
          name,
          change.append ? Buffer.concat([inherited.get(name) ?? Buffer.alloc(0), change.bytes]) : change.bytes,
        );
    }
    checkpoint.parts = parts;
    return parts;
  }

  stateAt(checkpoint: Expected, now: number) {
    const life = checkpoint.ttlSeconds === null ? WINDOW : checkpoint.ttlSeconds * 1000;
    return checkpoint.state === "live" && !checkpoint.pinned && checkpoint.createdAt + life <= now
      ? "gone"
      : checkpoint.state;
  }
}

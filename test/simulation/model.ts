// What the store must hold, kept the simple way: whole copies in memory.

/** What a save does to each part that it names. */
export type Changes = Record<string, null | { bytes: Buffer; append?: boolean; version?: string }>;

export interface Expected {
  id: string;
  session: string;
  sequence: number;
  /** Each save has a name of its own. An import keeps it. */
  name: string;
  key: string | null;
  /** Where its other parts come from: its parent, or a fork's source. */
  from: string | null;
  /** Undefined for an imported checkpoint, which has the parts of the save with its name. */
  changes: Changes | undefined;
  /** The earliest and the latest time at which it may have begun to age. */
  bornAt: [number, number];
  ttlSeconds: number | null;
  /** Undefined while a request changes it. */
  pinned: boolean | undefined;
  /** How many requests to change its pin have begun. */
  pinChanges: number;
  /** "unsure" while a request that may remove it overlaps. The next audit settles it. */
  state: "live" | "unsure" | "gone";
  /** True if it may have been past its session's `maxCount` since the last audit. */
  surplus: boolean;
  /** How many requests to remove it have begun. */
  removals: number;
  /** True once one of them has succeeded. */
  deleted?: boolean;
  attachments: Map<string, Buffer | undefined>;
  /** The attachments that came with its save. A later one may have raced with its removal, and outlive it. */
  attachedInSave: Map<string, Buffer>;
  parts?: Map<string, Buffer>;
}

/** The fields of a session's or an owner's `retention`. */
export type Policy = { maxAgeSeconds?: number | null; maxCount?: number | null; ceilingSeconds?: number | null };

export interface SessionModel {
  /** Counts of the requests that may move its head: those that have begun, and those still under way. */
  begun: number;
  active: number;
  /** The same counts, of those that delete it. */
  deletions: number;
  deleting: number;
  /** Undefined where the model does not know. */
  head: string | null | undefined;
  /** The policies that may be in force. There are several while one changes, or if the session may have been made anew. */
  policies: Policy[];
  /** The bytes last written to its attachment `draft`. */
  draft?: Buffer;
}

const WINDOW_SECONDS = 30 * 86_400;
export const NO_POLICY: Policy = { maxAgeSeconds: null, maxCount: null };

export class OwnerModel {
  readonly id: string;
  readonly token: string;
  readonly checkpoints = new Map<string, Expected>();
  /** The sessions that agents write to. */
  readonly sessions = ["a", "b"];
  readonly sessionModels = new Map<string, SessionModel>();
  /** The owner's policies that may be in force. */
  policies: Policy[] = [{ maxAgeSeconds: null, ceilingSeconds: null }];
  /** Goes up when a change of any policy begins, and when it ends. So it is odd while one is under way. */
  policyChanges = 0;
  /** How many saves were committed, and were gone before their client could learn their ids. */
  unanswered = 0;
  private readonly savesByName = new Map<string, Expected>();

  constructor(id: string, token: string) {
    this.id = id;
    this.token = token;
  }

  session(name: string): SessionModel {
    if (!this.sessionModels.has(name)) {
      const counts = { begun: 0, active: 0, deletions: 0, deleting: 0 };
      this.sessionModels.set(name, { ...counts, head: null, policies: [NO_POLICY] });
    }
    return this.sessionModels.get(name);
  }

  /** Records a checkpoint as the API gave it, with what only the model knows. */
  add({ id, session, sequence, name, key, pinned, ttlSeconds }, known: Partial<Expected>): void {
    const fresh = { pinChanges: 0, removals: 0, surplus: false };
    const checkpoint = { id, session, sequence, name, key, pinned, ttlSeconds, ...fresh, ...known } as Expected;
    this.checkpoints.set(id, checkpoint);
    if (checkpoint.changes) this.savesByName.set(name, checkpoint);
  }

  /** Makes a new session one of the few that agents write to. */
  startUsing(session: string): void {
    this.sessions.push(session);
    this.sessions.splice(2, this.sessions.length - 5);
  }

  /** Whether no change of a policy has been under way since `policyChanges` had this value. */
  policiesUnchangedSince(policyChanges: number): boolean {
    return policyChanges % 2 === 0 && this.policyChanges === policyChanges;
  }

  checkpointsOf(session: string): Expected[] {
    return [...this.checkpoints.values()].filter((one) => one.session === session);
  }

  /**
   * The whole content of each part of a checkpoint. Undefined until the saves of all its ancestors have been answered.
   */
  partsOf(checkpoint: Expected | undefined): Map<string, Buffer> | undefined {
    if (!checkpoint || checkpoint.parts) return checkpoint?.parts;
    const { from, changes, name } = checkpoint;
    const origin = changes ? this.checkpoints.get(from) : this.savesByName.get(name);
    const inherited = changes && from === null ? new Map() : this.partsOf(origin);
    if (!inherited) return undefined;
    const parts = new Map(inherited);
    for (const [name, change] of Object.entries(changes ?? {})) {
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

  /** In milliseconds, each life that a checkpoint may have under the policies that may be in force. */
  livesOf({ session, pinned, ttlSeconds }: Pick<Expected, "session" | "pinned" | "ttlSeconds">): number[] {
    const lives = [];
    for (const ofOwner of this.policies) {
      const ceiling = ofOwner.ceilingSeconds ?? Infinity;
      if (pinned !== false) lives.push(1000 * ceiling);
      for (const { maxAgeSeconds } of pinned ? [] : this.session(session).policies)
        lives.push(1000 * Math.min(ceiling, ttlSeconds ?? maxAgeSeconds ?? ofOwner.maxAgeSeconds ?? WINDOW_SECONDS));
    }
    return lives;
  }

  stateAt(checkpoint: Expected, now: number): Expected["state"] {
    if (checkpoint.state === "gone") return "gone";
    const lives = this.livesOf(checkpoint);
    const [earliest, latest] = checkpoint.bornAt;
    if (latest + Math.max(...lives) <= now) return "gone";
    const mayBeRemoved = earliest + Math.min(...lives) <= now || (checkpoint.surplus && !checkpoint.pinned);
    return mayBeRemoved ? "unsure" : checkpoint.state;
  }

  /** Records what has expired by now, or may have, so that a longer policy cannot make it live again. */
  fixExpiries(now: number): void {
    for (const one of this.checkpoints.values()) one.state = this.stateAt({ ...one, surplus: false }, now);
  }

  /**
   * Notes what the sweep may now remove for `maxCount`. Saves under way count as newer checkpoints, and so do expired
   * ones, which the sweep may not have reached.
   */
  noteSurplus(session: string): void {
    const { policies, active } = this.session(session);
    const kept = Math.min(...policies.map(({ maxCount }) => maxCount ?? Infinity));
    if (kept === Infinity) return;
    const stored = this.checkpointsOf(session).filter((one) => !one.deleted);
    for (const one of stored.sort((a, b) => b.sequence - a.sequence).slice(Math.max(0, kept - active)))
      one.surplus = true;
  }
}

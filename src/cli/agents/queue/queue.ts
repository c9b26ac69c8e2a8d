import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { CheckpointFields, SessionStatus } from "../../../client/index.js";
import { hashOf, namesIn, statIfPresent } from "../../base/disk.js";
import { replaceFile } from "../../base/files.js";
import { stateFolder } from "../../base/folders.js";
import { type Capture, releaseCapture } from "../../workspace/capture/capture.js";
import { readUptime, type Uptime } from "./clock.js";
import { ConversationFolder } from "./conversation-folder.js";
import type { Copy } from "./copies.js";
import { DamagedFiles } from "./damage.js";

/** The limit of queued entries for one conversation. At the limit, a new entry replaces another: see `replacedBy`. */
export const MOST_QUEUED = 1000;
const IDLE_MS = 7 * 86_400_000;

/** A checkpoint that has been captured on this machine, and not yet sent. */
export interface Snapshot {
  fields: CheckpointFields;
  /** A part that is null is removed, instead of being inherited from the parent. */
  parts: Record<string, { copy: Copy; contentType: string } | null>;
  captures: Capture[];
  /** The parts of a conversation that has no transcript yet. See `planInheritance`. */
  inheritable?: string[];
  /** Sent without deltas, because the server could not give the last checkpoint back. */
  whole?: boolean;
  /** Present until the result of the tool call that it was taken after is added. See `addToolResult`. */
  awaited?: AwaitedResult;
}

export interface AwaitedResult {
  /** The number of the call's turn, and where that starts in the transcript. */
  turn: { number: number; offset: number };
  /** The call's id. If the agent gives none, its result is the one after the turn's `earlierResults`. */
  call?: string;
  earlierResults: number;
}

/**
 * What one hook queued for the server: a snapshot, a status for the session, or both. It is stored as one JSON file.
 */
export interface Entry {
  /**
   * Ids sort in the order of queueing. The id is also the checkpoint's `key`, so an entry that is sent twice is saved
   * once.
   */
  id: string;
  agent: string;
  /** The agent's own id for its conversation. */
  conversation: string;
  queuedAt: string;
  uptime?: Uptime;
  /**
   * The session to save to. It is absent if it depends on the token, and the server has not yet been asked about that.
   */
  session?: string;
  /** The session to use if `session` is absent and the token turns out not to be limited to one. */
  fallbackSession: string;
  /** From `tokenHashOf`. A hook uses it to leave alone what other conversations queued with other tokens. */
  credential: string;
  snapshot?: Snapshot;
  status?: SessionStatus;
  /** Present once the entry is set aside: why the server refused it, and the parent that it would have had. */
  refusal?: { message: string; parent?: string };
}

/** The two folders that hold entries. */
type EntryList = "entries" | "refused";

const shortHash = (text: string): string => hashOf(text).slice(0, 24);
const queuesFolder = (): string => join(stateFolder(), "queues");

/**
 * The entries that this machine has queued for one server. They are files in the state folder, so any later process can
 * send them. The token is not stored with them.
 */
export class Queue {
  readonly url: string;
  readonly root: string;
  readonly damaged: DamagedFiles;

  constructor(url: string) {
    this.url = url;
    this.root = join(queuesFolder(), encodeURIComponent(url));
    this.damaged = new DamagedFiles(join(this.root, "damaged"));
  }

  static all(): Queue[] {
    return namesIn(queuesFolder()).map((name) => new Queue(decodeURIComponent(name)));
  }

  conversation(id: string): ConversationFolder {
    return new ConversationFolder(join(this.root, "conversations", shortHash(id)), this.damaged);
  }

  conversations(): ConversationFolder[] {
    const folder = join(this.root, "conversations");
    return namesIn(folder).map((name) => new ConversationFolder(join(folder, name), this.damaged));
  }

  /**
   * The folder that holds this machine's position in a session, and the lock that a process takes to send to that
   * session.
   */
  sessionFolder(session: string): string {
    return join(this.root, "sessions", shortHash(session));
  }

  /** The entries that wait to be sent, of one conversation or of all, oldest first. */
  entries(conversation?: string): Promise<Entry[]> {
    return this.readEntries("entries", conversation);
  }

  hasEntries(): boolean {
    return this.ids("entries").length > 0;
  }

  /** The entries that the server refused for good. They hold up no others, and only `cairn flush` tries them again. */
  refused(conversation?: string): Promise<Entry[]> {
    return this.readEntries("refused", conversation);
  }

  /** Queues an entry. The caller must hold the conversation's lock. */
  async add(fields: Omit<Entry, "id" | "queuedAt">): Promise<Entry> {
    const own = this.ids("entries", fields.conversation);
    // The order is the time, but always above the newest entry's, so that a clock that was set back cannot reorder the
    // queue.
    const order = Math.max(Date.now(), Number.parseInt(this.ids("entries").at(-1) ?? "0", 10) + 1);
    const id = `${String(order).padStart(15, "0")}-${randomUUID().slice(0, 8)}-${shortHash(fields.conversation)}`;
    const replaced = own.length >= MOST_QUEUED ? await this.replacedBy(fields, own) : undefined;
    const status = fields.status ?? replaced?.status;
    const entry = { ...fields, status, id, queuedAt: new Date().toISOString(), uptime: await readUptime() };
    await replaceFile(this.pathOf(id), JSON.stringify(entry));
    if (replaced) this.remove(replaced);
    return entry;
  }

  /** Stores an entry again after it was changed. It keeps its place in the order. */
  rewrite(entry: Entry): Promise<void> {
    return replaceFile(this.pathOf(entry.id, entry.refusal && "refused"), JSON.stringify(entry));
  }

  has({ id, refusal }: Pick<Entry, "id" | "refusal">): boolean {
    return statIfPresent(this.pathOf(id, refusal && "refused")) !== undefined;
  }

  remove(entry: Entry): void {
    rmSync(this.pathOf(entry.id, entry.refusal && "refused"), { force: true });
    for (const capture of entry.snapshot?.captures ?? []) releaseCapture(capture);
  }

  /** Moves an entry to the refused ones. Its content stays on this machine. */
  async setAsideRefused(entry: Entry, refusal: Entry["refusal"]): Promise<void> {
    await replaceFile(this.pathOf(entry.id, "refused"), JSON.stringify({ ...entry, status: undefined, refusal }));
    rmSync(this.pathOf(entry.id), { force: true });
  }

  /** Gives up an entry whose content is damaged. */
  setAsideDamaged(entry: Entry): void {
    this.damaged.add(this.pathOf(entry.id, entry.refusal && "refused"), "entry");
    this.remove(entry);
  }

  hasDamagedEntry(conversation: string): boolean {
    return this.damaged.namesOf("entry").some((id) => id.endsWith(shortHash(conversation)));
  }

  /**
   * Removes the folders of conversations that have been idle for a week, and have nothing queued or refused. One whose
   * transcript was written after its last hook stays, so that `cairn flush` still saves that.
   */
  async removeIdleConversations(): Promise<void> {
    const waiting = [...this.ids("entries"), ...this.ids("refused")];
    for (const folder of this.conversations()) {
      const activeAt = statIfPresent(folder.path)?.mtimeMs ?? 0;
      if (activeAt > Date.now() - IDLE_MS || waiting.some((id) => id.endsWith(folder.path.slice(-24)))) continue;
      const { transcript = "" } = (await folder.read<{ transcript: string }>("state")) ?? {};
      if ((statIfPresent(transcript)?.mtimeMs ?? 0) <= activeAt) folder.remove();
    }
  }

  /**
   * The entry that gives way to a new one in a full queue. That is the newest of those that were saved after a tool call.
   * If there is none it is the newest of all, unless the user asked for that.
   */
  private async replacedBy({ snapshot }: Pick<Entry, "snapshot">, ids: string[]): Promise<Entry | undefined> {
    const read = (id = ""): Promise<Entry | undefined> => this.readEntry(this.pathOf(id));
    const triggerOf = (entry: Entry | undefined): unknown => entry?.snapshot?.fields.metadata?.trigger;
    for (const id of snapshot ? ids.toReversed() : []) {
      const entry = await read(id);
      if (triggerOf(entry) === "tool" && !entry?.status) return entry;
    }
    const newest = await read(ids.at(-1));
    return triggerOf(newest) !== "manual" && (snapshot || !newest?.snapshot) ? newest : undefined;
  }

  private async readEntries(list: EntryList, conversation?: string): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (const id of this.ids(list, conversation)) {
      const entry = await this.readEntry(this.pathOf(id, list));
      if (entry) entries.push(entry);
    }
    return entries;
  }

  private readEntry(path: string): Promise<Entry | undefined> {
    return this.damaged.readOrSetAside<Entry>(path, "entry");
  }

  private ids(list: EntryList, conversation?: string): string[] {
    const end = conversation === undefined ? "" : shortHash(conversation);
    return namesIn(join(this.root, list))
      .filter((id) => id.endsWith(end))
      .sort();
  }

  private pathOf(id: string, list: EntryList = "entries"): string {
    return join(this.root, list, id);
  }
}

import { randomUUID } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { CheckpointFields, SessionStatus } from "../../../client/index.js";
import { hashOf, statIfPresent } from "../../base/disk.js";
import { readJsonFile, replaceFile } from "../../base/files.js";
import { stateFolder } from "../../base/folders.js";
import { type Capture, releaseCapture } from "../../workspace/capture/capture.js";
import { ConversationFolder } from "./conversation-folder.js";
import type { Copy } from "./copies.js";

/** The limit of queued entries for one conversation. At the limit, a new entry replaces the newest one. */
export const MOST_QUEUED = 1000;
const IDLE_MS = 7 * 86_400_000;

/** A checkpoint that has been captured on this machine, and not yet sent. */
export interface Snapshot {
  fields: CheckpointFields;
  /** A part that is null is removed, instead of being inherited from the parent. */
  parts: Record<string, { copy: Copy; contentType: string } | null>;
  captures: Capture[];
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
}

const shortHash = (text: string): string => hashOf(text).slice(0, 24);
const namesIn = (folder: string): string[] =>
  statIfPresent(folder) ? readdirSync(folder).filter((name) => !name.startsWith(".")) : [];
const queuesFolder = (): string => join(stateFolder(), "queues");

/**
 * The entries that this machine has queued for one server. They are files in the state folder, so any later process can
 * send them. The token is not stored with them.
 */
export class Queue {
  readonly url: string;
  private readonly root: string;

  constructor(url: string) {
    this.url = url;
    this.root = join(queuesFolder(), encodeURIComponent(url));
  }

  static all(): Queue[] {
    return namesIn(queuesFolder()).map((name) => new Queue(decodeURIComponent(name)));
  }

  conversation(id: string): ConversationFolder {
    return new ConversationFolder(join(this.root, "conversations", shortHash(id)));
  }

  conversations(): ConversationFolder[] {
    const folder = join(this.root, "conversations");
    return namesIn(folder).map((name) => new ConversationFolder(join(folder, name)));
  }

  /**
   * The folder that holds this machine's position in a session, and the lock that a process takes to send to that
   * session.
   */
  sessionFolder(session: string): string {
    return join(this.root, "sessions", shortHash(session));
  }

  /** The entries of one conversation, or of all, oldest first. */
  async entries(conversation?: string): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (const id of this.ids(conversation)) {
      const entry = await readJsonFile(this.pathOf(id));
      if (entry) entries.push(entry as Entry);
    }
    return entries;
  }

  /** Queues an entry. The caller must hold the conversation's lock. */
  async add(fields: Omit<Entry, "id" | "queuedAt">): Promise<Entry> {
    const own = this.ids(fields.conversation);
    // The order is the time, but always above the newest entry's, so that a clock that was set back cannot reorder the
    // queue.
    const order = Math.max(Date.now(), Number.parseInt(this.ids().at(-1) ?? "0", 10) + 1);
    const id = `${String(order).padStart(15, "0")}-${randomUUID().slice(0, 8)}-${shortHash(fields.conversation)}`;
    const newest =
      own.length >= MOST_QUEUED ? ((await readJsonFile(this.pathOf(own.at(-1) ?? ""))) as Entry) : undefined;
    const replaced = fields.snapshot || !newest?.snapshot ? newest : undefined;
    const entry = { ...fields, status: fields.status ?? replaced?.status, id, queuedAt: new Date().toISOString() };
    await replaceFile(this.pathOf(id), JSON.stringify(entry));
    if (replaced) this.remove(replaced);
    return entry;
  }

  has(entry: Entry): boolean {
    return statIfPresent(this.pathOf(entry.id)) !== undefined;
  }

  remove(entry: Entry): void {
    rmSync(this.pathOf(entry.id), { force: true });
    for (const capture of entry.snapshot?.captures ?? []) releaseCapture(capture);
  }

  /** Removes the folders of conversations that have been idle for a week and have nothing queued. */
  removeIdleConversations(): void {
    const waiting = this.ids();
    for (const { path } of this.conversations()) {
      const idle = (statIfPresent(path)?.mtimeMs ?? 0) < Date.now() - IDLE_MS;
      if (idle && !waiting.some((id) => id.endsWith(path.slice(-24)))) rmSync(path, { recursive: true, force: true });
    }
  }

  private ids(conversation?: string): string[] {
    const end = conversation === undefined ? "" : shortHash(conversation);
    return namesIn(join(this.root, "entries"))
      .filter((id) => id.endsWith(end))
      .sort();
  }

  private pathOf(id: string): string {
    return join(this.root, "entries", id);
  }
}

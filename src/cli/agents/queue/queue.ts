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

/** Past this many for one conversation, a new checkpoint takes the place of the newest. */
export const MOST_QUEUED = 1000;
const IDLE_MS = 7 * 86_400_000;

/** A checkpoint as it was captured. */
export interface Snapshot {
  fields: CheckpointFields;
  /** Null drops the parent's part. */
  parts: Record<string, { copy: Copy; contentType: string } | null>;
  captures: Capture[];
}

/** What one hook owes the server. */
export interface Entry {
  /** Sorts in the order of capture. It is also the checkpoint's `key`, which makes sending it twice harmless. */
  id: string;
  agent: string;
  /** The agent's own id for its conversation. */
  conversation: string;
  queuedAt: string;
  /** Absent if it depends on the token, and the server could not be asked. */
  session?: string;
  /** For a token that turns out to be limited to no session. */
  fallbackSession: string;
  /** A hash of the token, so that a hook sends nothing of another's. */
  credential: string;
  snapshot?: Snapshot;
  status?: SessionStatus;
}

const shortHash = (text: string): string => hashOf(text).slice(0, 24);
const namesIn = (folder: string): string[] =>
  statIfPresent(folder) ? readdirSync(folder).filter((name) => !name.startsWith(".")) : [];
const queuesFolder = (): string => join(stateFolder(), "queues");

/** What this machine has captured for one server. It outlives processes, and holds no token. */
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

  /** Holds the session's position, and the lock that whoever sends to it takes. */
  sessionFolder(session: string): string {
    return join(this.root, "sessions", shortHash(session));
  }

  /** Oldest first. */
  async entries(conversation?: string): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (const id of this.ids(conversation)) {
      const entry = await readJsonFile(this.pathOf(id));
      if (entry) entries.push(entry as Entry);
    }
    return entries;
  }

  /** The caller holds the conversation's lock. */
  async add(fields: Omit<Entry, "id" | "queuedAt">): Promise<Entry> {
    const own = this.ids(fields.conversation);
    // A clock that was set back must not reorder the queue.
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

  /** Removes the copies of conversations that have been idle for a week, and owe nothing. */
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

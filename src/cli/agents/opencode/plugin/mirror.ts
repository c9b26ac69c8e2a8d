import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Event, MessageInfo, Part, Session } from "./api.js";

/**
 * A copy of one of opencode's sessions, which is written as a transcript. It follows the events and does not ask opencode
 * again, because opencode answers no more while it shuts down, which `opencode run` does as soon as its turn ends.
 */
export class Mirror {
  private readonly path: string;
  private session: Session;
  private readonly messages = new Map<string, { info: MessageInfo; parts: Map<string, Part> }>();
  private hasChanged = true;

  constructor(path: string, session: Session, messages: { info: MessageInfo; parts: Part[] }[]) {
    this.path = path;
    this.session = session;
    for (const { info, parts } of messages)
      this.messages.set(info.id, { info, parts: new Map(parts.map((part) => [part.id, part])) });
  }

  apply({ type, properties }: Event): void {
    const { messages } = this;
    if (type === "session.updated") this.session = properties.info;
    else if (type === "message.removed") messages.delete(properties.messageID);
    else if (type === "message.part.removed") messages.get(properties.messageID)?.parts.delete(properties.partID);
    else if (type === "message.part.updated")
      messages.get(properties.part.messageID)?.parts.set(properties.part.id, properties.part);
    else if (type === "message.updated") {
      const { info } = properties;
      messages.set(info.id, { info, parts: messages.get(info.id)?.parts ?? new Map() });
    } else return;
    this.hasChanged = true;
  }

  /** Leaves out the totals and diffs that opencode updates at every step, so that the file mostly just grows. */
  write(): void {
    if (!this.hasChanged) return;
    const { created } = this.session.time;
    const session = { ...this.session, summary: undefined, cost: undefined, tokens: undefined, time: { created } };
    const messages = Array.from(this.messages.values(), ({ info, parts }) => ({
      info: info.role === "user" ? { ...info, summary: undefined } : info,
      parts: [...parts.values()],
    }));
    const temporary = `${dirname(this.path)}/.${process.pid}.tmp`;
    mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
    const lines = [{ session }, ...messages].map((record) => `${JSON.stringify(withSortedKeys(record))}\n`);
    writeFileSync(temporary, lines.join(""), { mode: 0o600 });
    renameSync(temporary, this.path);
    this.hasChanged = false;
  }
}

/**
 * An event and the database give the same value with its keys in different orders. Sorting them keeps a line the same
 * when opencode is started again. A tool call's input stays as the model wrote it.
 */
function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(entries.map(([key, inner]) => [key, key === "input" ? inner : withSortedKeys(inner)]));
}

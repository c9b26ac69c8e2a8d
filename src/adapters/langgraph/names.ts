import type { RunnableConfig } from "@langchain/core/runnables";

/** The Cairn session of a thread, and the namespace of one of its graphs or subgraphs. */
export interface Place {
  session: string;
  namespace: string;
}

/** Identifies one checkpoint. The key is LangGraph's checkpoint id, passed through `toName`. */
export interface Address extends Place {
  key: string;
}

/** What separates a subgraph's namespace from that of the graph that called it. */
export const NAMESPACE_SEPARATOR = "|";

const NEEDS_QUOTES = /^(?:"|\.{0,2}$)|[\p{Cc}\p{Cs}]/u;

/** LangGraph allows any string as an id. One that Cairn does not allow as a name is written as a JSON string. */
export function toName(id: string): string {
  if (!NEEDS_QUOTES.test(id)) return id;
  return JSON.stringify(id).replace(/\p{Cc}/gu, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);
}

export function fromName(name: string): string {
  if (!name.startsWith('"')) return name;
  try {
    return JSON.parse(name) as string;
  } catch {
    return name;
  }
}

export function sessionOf(threadId: unknown): string {
  return toName(idOf("thread_id", threadId));
}

export function namespaceOf(checkpointNs: unknown): string {
  const namespace = idOf("checkpoint_ns", checkpointNs ?? "");
  return namespace && toName(namespace);
}

export function placeIdOf({ session, namespace }: Place): string {
  return `${session}\n${namespace}`;
}

/** The key of the checkpoint that a config names, if it names one. */
export function keyOf(config: RunnableConfig | undefined): string | undefined {
  const id: unknown = config?.configurable?.checkpoint_id || config?.configurable?.thread_ts;
  return id ? toName(idOf("checkpoint_id", id)) : undefined;
}

/** `threadId` is the caller's own value where there is one, so that a number stays a number. */
export function configOf({ session, namespace, key }: Address, threadId: unknown = fromName(session)): RunnableConfig {
  return { configurable: { thread_id: threadId, checkpoint_ns: fromName(namespace), checkpoint_id: fromName(key) } };
}

/** Objects are refused: they would all turn into "[object Object]", and so share one thread. */
function idOf(field: string, value: unknown): string {
  if (typeof value === "string" || typeof value === "bigint" || Number.isFinite(value)) return String(value);
  const found = value === undefined || value === null ? "missing" : `of type ${typeof value}`;
  throw new TypeError(`configurable.${field} must be a string or a finite number, but it is ${found}`);
}

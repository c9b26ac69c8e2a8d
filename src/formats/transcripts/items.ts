/** What a tool returned. Its `id` is that of the call that it answers. */
export interface ToolResult {
  kind: "result";
  id?: string;
  name?: string;
  text: string;
  failed: boolean;
}

export interface ToolCall {
  kind: "call";
  id?: string;
  name: string;
  input: unknown;
}

/**
 * One thing that happened in a conversation, in a form that is the same for every agent. A transcript stores records,
 * each in its agent's own format, and a reader turns each record into any number of items.
 */
export type Item = ItemContent & {
  /** Set if the transcript may hold the same item again, in a later record. All such copies have the same value. */
  identity?: string;
};

type ItemContent =
  | { kind: "message"; role: string; text: string }
  /** Text that the model had in its context, but that is not a message: reasoning, instructions or a summary. */
  | { kind: "aside"; label: string; text: string }
  | ToolCall
  | ToolResult
  /** A report from the agent program, such as an API error or a note that the conversation was compacted. */
  | { kind: "notice"; text: string; failed: boolean }
  /** A record that the agent program keeps for its own use. The timeline page hides these until asked. */
  | { kind: "event"; label: string; value: unknown }
  /** A record in no known format, as its text. `warning` says what is wrong with it, if anything is. */
  | { kind: "raw"; text: string; warning?: string };

/** Turns a record of one agent's format into items. It returns undefined for a record in any other format. */
export type FormatReader = (record: Record<string, unknown>) => Item[] | undefined;

/** Makes a filter that passes the first of the items with each identity, and all those that have none. */
export function firstCopies(): (item: Item) => boolean {
  const seen = new Set<string>();
  return ({ identity }) => identity === undefined || (!seen.has(identity) && !!seen.add(identity));
}

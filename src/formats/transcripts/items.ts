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

/** One thing that happened in a conversation, whichever agent wrote it down. A record holds one or more. */
export type Item =
  | { kind: "message"; role: string; text: string }
  /** Text that is part of the context but was said to nobody: reasoning, instructions, summaries. */
  | { kind: "aside"; label: string; text: string }
  | ToolCall
  | ToolResult
  | { kind: "notice"; text: string; failed: boolean }
  /** An agent's own bookkeeping. Hidden unless asked for. */
  | { kind: "event"; label: string; value: unknown }
  | { kind: "raw"; text: string; fault?: string };

/** The items of a record in one agent's format, or undefined if the record is in another. */
export type Reader = (record: Record<string, unknown>) => Item[] | undefined;

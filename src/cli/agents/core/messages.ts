import type { Item } from "../../../formats/transcripts/items.js";

export interface Tokens {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

/** One message of a transcript, in the form that is the same for every agent. */
export interface Message {
  /** The offset of the first line that belongs to it. Cutting the transcript there leaves the message out. */
  start: number;
  /** The agent's own id for it. */
  id?: string;
  /** In milliseconds since 1970. */
  time?: number;
  /**
   * Present if a person wrote it for the model to answer, which starts a turn. What the agent itself writes with the
   * user's role is no prompt, and neither is a command to the agent, such as `/compact`.
   */
  prompt?: string;
  /** What it says, as the readers in `formats/transcripts` give it. */
  items: Item[];
  /** The paths that it gives to editing tools. */
  edited?: string[];
  /** The tokens of one request to the model. Of the messages that name the same request, only the last counts. */
  usage?: { request: unknown; tokens: Tokens };
}

/** Reads a count of tokens, which a transcript may lack. */
export const tokenCount = (value: unknown): number => (typeof value === "number" && Number.isFinite(value) ? value : 0);

/** What the items say in the user's name, or undefined if they say nothing. */
export function userText(items: Item[]): string | undefined {
  const texts = items.flatMap((item) => (item.kind === "message" && item.role === "user" ? item.text : []));
  return texts.length > 0 ? texts.join("\n") : undefined;
}

/** The paths that a patch for OpenAI's tool `apply_patch` changes. */
export const patchedPaths = (patch: string): string[] =>
  Array.from(patch.matchAll(/^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm), ([, path = ""]) => path.trim());

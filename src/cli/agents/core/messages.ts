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

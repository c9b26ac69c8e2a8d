import type { Item } from "../../../formats/transcripts/items.js";
import type { Agent } from "./agent.js";
import { transcriptLines } from "./lines.js";
import type { Message, Tokens } from "./messages.js";

const LONGEST_ID = 128;

/** The place in a transcript where a turn begins. If the transcript has only grown, the next read starts there. */
export interface TurnStart {
  /** The turn's number. The first prompt starts turn 1, and what comes before it is turn 0. */
  number: number;
  offset: number;
}

/** A transcript's last turn: its last prompt, and all that came after. */
export interface Turn extends TurnStart {
  prompt: string;
  /** The last text that the assistant wrote, unless a tool was called after it. */
  reply: string;
  lastMessageId?: string;
  tools: Map<string, number>;
  /** The id of the call that each tool result answers, in order. */
  results: (string | undefined)[];
  /** The paths given to editing tools. */
  edited: Set<string>;
  tokens: Tokens;
  durationMs: number;
  errors: { source: string; message: string }[];
  /** Whether the last thing in it is an error of the model's API. */
  endsInError?: boolean;
}

/** A turn in which nothing has been said or done yet. */
export function emptyTurn({ number, offset }: TurnStart = { number: 0, offset: 0 }): Turn {
  const tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return {
    number,
    offset,
    prompt: "",
    reply: "",
    tools: new Map(),
    results: [],
    edited: new Set(),
    tokens,
    durationMs: 0,
    errors: [],
  };
}

type Read = (offset: number) => Iterable<Buffer>;

/**
 * A transcript's messages, each with the number of its turn. `read` gives the transcript's bytes from an offset. If
 * `known` is a turn that it has, the messages before that may be left out.
 */
export function* messagesByTurn(agent: Agent, read: Read, known?: TurnStart): Generator<Message & { turn: number }> {
  const from = known?.number && !agent.transcript.needsAllLines ? known : undefined;
  const offset = from?.offset ?? 0;
  // The prompt at `from` is read again, and then counts as `from.number`.
  let turn = from ? from.number - 1 : 0;
  for (const message of agent.transcript.readMessages(transcriptLines(read(offset), offset))) {
    if (message.prompt !== undefined) turn++;
    yield { ...message, turn };
  }
}

/** Reads a transcript's last turn. The arguments are those of `messagesByTurn`. */
export function readTurn(agent: Agent, read: Read, known?: TurnStart): Turn {
  let reader = new TurnReader({ number: 0, offset: 0 });
  for (const message of messagesByTurn(agent, read, known)) {
    if (message.prompt !== undefined) reader = new TurnReader({ number: message.turn, offset: message.start });
    reader.add(message);
  }
  return reader.finish();
}

class TurnReader {
  readonly turn: Turn;
  private readonly usages = new Map<unknown, Tokens>();
  private readonly toolNames = new Map<unknown, string>();
  private startedAt = Number.NaN;

  constructor(start: TurnStart) {
    this.turn = emptyTurn(start);
  }

  add({ id, time = Number.NaN, prompt, items, edited = [], usage }: Message): void {
    const { turn } = this;
    if (id !== undefined) turn.lastMessageId = id.slice(0, LONGEST_ID);
    if (Number.isNaN(this.startedAt)) this.startedAt = time;
    if (time > this.startedAt) turn.durationMs = time - this.startedAt;
    if (prompt !== undefined) turn.prompt = prompt;
    if (usage) this.usages.set(usage.request, usage.tokens);
    for (const path of edited) turn.edited.add(path);
    for (const item of items) this.addItem(item);
  }

  finish(): Turn {
    const { tokens } = this.turn;
    for (const used of this.usages.values())
      for (const kind of Object.keys(tokens) as (keyof Tokens)[]) tokens[kind] += used[kind];
    return this.turn;
  }

  private addItem(item: Item): void {
    const { turn } = this;
    if (item.kind !== "event" && item.kind !== "aside") turn.endsInError = item.kind === "notice" && item.failed;
    if (item.kind === "message" && item.role === "assistant") turn.reply = item.text;
    else if (item.kind === "notice" && item.failed) turn.errors.push({ source: "api", message: item.text });
    else if (item.kind === "call") {
      const name = item.name.slice(0, LONGEST_ID);
      turn.reply = "";
      turn.tools.set(name, (turn.tools.get(name) ?? 0) + 1);
      this.toolNames.set(item.id, name);
    } else if (item.kind === "result") {
      turn.results.push(item.id);
      if (item.failed) turn.errors.push({ source: this.toolNames.get(item.id) ?? "tool", message: item.text });
    }
  }
}

// Finds the places at which a stored conversation can be cut.
import type { Item } from "../../../formats/transcripts/items.js";
import { summariseToolInput } from "../../../formats/transcripts/tool-summary.js";
import { CliError } from "../../base/errors.js";
import type { Agent } from "./agent.js";
import { messagesByTurn } from "./turn.js";

/** A shorter start of an id could be mistaken for a label. */
const SHORTEST_ID = 8;

/** A message that a conversation can go back to. */
export interface Place {
  /** `2` for the prompt of turn 2, and `2.3` for the third message after that. */
  label: string;
  turn: number;
  id?: string;
  time?: number;
  kind: "prompt" | "reply" | "call" | "result";
  text: string;
  /** How many bytes of the transcript stay. They hold the message, and the result of each tool call among them. */
  size: number;
  /** The id of the last message that stays, of those that have one. */
  lastId?: string;
}

export interface Places {
  places: Place[];
  /** Where the message starts that has this id, or had it before the conversation was resumed. */
  startOf(id: string): number | undefined;
}

export function placesOf(agent: Agent, transcript: Buffer): Places {
  const messages = [...messagesByTurn(agent, (offset) => [transcript.subarray(offset)])];
  const resultAt = new Map<string, number>();
  for (const [at, { items }] of messages.entries())
    for (const item of items) if (item.kind === "result" && item.id !== undefined) resultAt.set(item.id, at);

  const places: Place[] = [];
  /** The places that have a call whose result is still to come. They all end where the last such result does. */
  let open: Omit<Place, "size">[] = [];
  let [lastResult, inTurn] = [0, 0];
  let lastId: string | undefined;
  for (const [at, { turn, id, time, prompt, items, start }] of messages.entries()) {
    for (const item of items)
      if (item.kind === "call") lastResult = Math.max(lastResult, resultAt.get(item.id ?? "") ?? 0);
    lastId = id ?? lastId;
    // One message can hold a reply, several calls and their results.
    for (const said of prompt === undefined ? items.flatMap(describe) : [{ kind: "prompt" as const, text: prompt }]) {
      inTurn = said.kind === "prompt" ? 0 : inTurn + 1;
      open.push({ label: inTurn === 0 ? `${turn}` : `${turn}.${inTurn}`, turn, id, time, ...said });
    }
    const size = messages[at + 1]?.start ?? transcript.length;
    // One line can hold several messages, and cannot be cut.
    if (at < lastResult || size <= start) continue;
    for (const place of open) places.push({ ...place, size, lastId });
    open = [];
  }
  const { lastingId = (id: string): string => id } = agent.transcript;
  const starts = new Map(messages.flatMap(({ id, start }) => (id === undefined ? [] : [[lastingId(id), start]])));
  return { places, startOf: (id) => starts.get(lastingId(id)) };
}

function describe(item: Item): Pick<Place, "kind" | "text"> | [] {
  if (item.kind === "message" && item.role === "assistant") return { kind: "reply", text: item.text };
  if (item.kind === "call") return { kind: "call", text: `${item.name} ${summariseToolInput(item.input)}` };
  return item.kind === "result" ? { kind: "result", text: item.text } : [];
}

/** The place that a user means by a label, a message's id, or the start of exactly one id. */
export function findPlace(places: Place[], wanted: string): Place {
  const exact = places.findLast(({ label, id }) => wanted === label || wanted === id);
  const matches = exact ? [exact] : places.filter(({ id }) => wanted.length >= SHORTEST_ID && id?.startsWith(wanted));
  const found = matches.at(-1);
  const hint = "`cairn messages --all` lists them.";
  if (!found) throw new CliError("NOT_FOUND", `The conversation has no message "${wanted}"`, hint);
  if (matches.some(({ id }) => id !== found.id))
    throw new CliError("USAGE", `"${wanted}" starts the id of more than one message`, hint);
  return found;
}

import type { Cairn, Checkpoint, HeldParts } from "../../client/index.js";
import { nodesRun, type RunPosition, readRunPosition, START } from "../../formats/langgraph/header.js";
import { messageLines } from "../../formats/langgraph/messages.js";
import { HEADER } from "../../formats/langgraph/parts.js";
import { decodeRecords, isWrite } from "../../formats/langgraph/records.js";
import { type Run, readRun, writesToRead } from "../../formats/langgraph/tasks.js";
import { itemsNotIn } from "../../formats/transcripts/compare.js";
import { hasFailed } from "../../formats/transcripts/entries.js";
import { itemsOfRecord } from "../../formats/transcripts/readers.js";
import { formatCount } from "../lib/numbers.js";
import { partOf } from "./contents.js";
import { conversationParts } from "./conversation-parts.js";
import type { Step } from "./step.js";

/** The messages of a larger channel are not counted. A step that changes it only names it. */
const MAX_COUNTED_BYTES = 2_000_000;
const LONG_CHANNEL_BYTES = 100_000;
const CHECKPOINTS_PER_REQUEST = 50;
const TITLE_BY_SOURCE: Record<string, string> = { input: "Input", update: "State updated", fork: "Copy" };
const UNDECODED = "Only the graph's own serialiser can read this thread's values.";

/** What is kept of a LangGraph checkpoint in order to compare it with its parent and its children. */
interface Reading {
  checkpoint: Checkpoint;
  position?: RunPosition;
  run?: Run;
  /** The channel that holds the messages, and those as `messageLines` gives them. */
  messages?: { channel: string; lines: string[] };
}

/** The nodes by name, as in `plan, search ×3`. */
export function nameNodes(nodes: string[]): string {
  const named = [...new Set(nodes)].map((node) => {
    const count = nodes.filter((other) => other === node).length;
    return (node === START ? "Start" : node) + (count > 1 ? ` ×${count}` : "");
  });
  return named.join(", ");
}

/** Whether a subgraph's checkpoint takes in what its caller handed it. `parent` is null for a root. */
export function takesCallersState({ namespace }: Checkpoint, parent: Checkpoint | null): boolean {
  return namespace !== "" && (parent === null || parent.metadata.source === "input");
}

function describeStep(own: Reading, parent: Reading | null | undefined, caller: Reading | undefined): Step {
  const { checkpoint, position, messages, run } = own;
  if (!position) return { unread: UNDECODED };
  const sourceTitle = TITLE_BY_SOURCE[position.source ?? ""];
  if (parent === undefined) return { run, title: sourceTitle };

  const before = parent?.messages?.channel === messages?.channel ? parent?.messages?.lines : undefined;
  const isCounted = messages && (before || !parent || !partOf(parent.checkpoint, messages.channel));
  const [lines, earlier] = isCounted ? [messages.lines, before ?? []] : [[], []];
  const added = itemsNotIn(lines, [...earlier, ...(caller?.messages?.lines ?? [])], String);
  const removed = itemsNotIn(earlier, lines, String);
  const hashIn = (side: Reading | null | undefined, name: string): string | undefined =>
    side ? partOf(side.checkpoint, name)?.sha256 : undefined;
  const otherChannels = Object.keys(checkpoint.parts).filter((name) => {
    if (name === HEADER || (isCounted && name === messages.channel) || checkpoint.parts[name]?.size === 0) return false;
    return ![hashIn(parent, name), hashIn(caller, name)].includes(hashIn(own, name));
  });
  return {
    run,
    title: sourceTitle ?? nameNodes(nodesRun(position, parent?.position)),
    changes: [
      ...(added.length > 0 ? [`+${formatCount(added.length, "message")}`] : []),
      ...(removed.length > 0 ? [`−${formatCount(removed.length, "message")}`] : []),
      ...otherChannels,
    ],
    failed: added.flatMap((text) => itemsOfRecord({ text })).filter((item) => hasFailed({ item })).length,
  };
}

/** Reads the steps of a LangGraph thread. Neighbouring checkpoints come in one request, each as a delta. */
export class ThreadSteps {
  private readonly cairn: Cairn;
  private readonly signal: AbortSignal;
  /** The checkpoint that was read last, against which the server sends the next. */
  private held?: { id: string; parts: HeldParts };

  constructor(cairn: Cairn, signal: AbortSignal) {
    this.cairn = cairn;
    this.signal = signal;
  }

  /** `loaded` has the session's checkpoints, among which parents and callers are looked for. */
  async read(checkpoints: Checkpoint[], loaded: Checkpoint[]): Promise<Map<string, Step>> {
    const readings = new Map<string, Reading>();
    const parentIds = new Set(checkpoints.map(({ parent }) => parent));
    await this.readInto(readings, [...checkpoints, ...loaded.filter(({ id }) => parentIds.has(id))]);

    const parentOf = ({ parent }: Checkpoint): Reading | null | undefined => (parent ? readings.get(parent) : null);
    const callers = new Map<string, Checkpoint>();
    for (const checkpoint of checkpoints) {
      const [parent, named] = [parentOf(checkpoint), readings.get(checkpoint.id)?.position?.caller];
      if (!named || parent === undefined || !takesCallersState(checkpoint, parent?.checkpoint ?? null)) continue;
      const caller = loaded.find(({ namespace, key }) => namespace === named.namespace && key === named.key);
      if (caller) callers.set(checkpoint.id, caller);
    }
    await this.readInto(readings, [...callers.values()]);

    return new Map(
      checkpoints.map((checkpoint): [string, Step] => {
        const own = readings.get(checkpoint.id);
        const caller = readings.get(callers.get(checkpoint.id)?.id ?? "");
        return [checkpoint.id, own ? describeStep(own, parentOf(checkpoint), caller) : {}];
      }),
    );
  }

  private async readInto(readings: Map<string, Reading>, checkpoints: Checkpoint[]): Promise<void> {
    const { cairn, signal } = this;
    let missing = checkpoints.filter(({ id }) => !readings.has(id)).sort((a, b) => b.sequence - a.sequence);
    for (let newest = missing[0]; newest; newest = missing[0]) {
      const { session, sequence } = newest;
      const batch = missing.filter((other) => other.sequence > sequence - CHECKPOINTS_PER_REQUEST);
      const [channel] = conversationParts(newest);
      const isCounted = channel && batch.every((one) => (partOf(one, channel)?.size ?? 0) <= MAX_COUNTED_BYTES);
      const names = isCounted ? [HEADER, channel] : [HEADER];
      const range = { session, beforeSequence: sequence + 1, limit: sequence + 1 - (batch.at(-1)?.sequence ?? 0) };
      const { items } = await cairn.checkpoints
        .list({ ...range, include: ["deltas", "attachments"], part: names, have: this.held?.id }, { signal })
        .page();
      for (const item of items) {
        const parts = await cairn.content.resolve(item, { held: this.held?.parts, names, signal });
        this.held = { id: item.id, parts };
        if (batch.some(({ id }) => id === item.id)) readings.set(item.id, await this.readingOf(item, parts));
      }
      const reached = items.at(-1)?.sequence ?? 0;
      missing = missing.filter((other) => other.sequence < reached);
    }
  }

  private async readingOf(checkpoint: Checkpoint, parts: HeldParts): Promise<Reading> {
    const header = parts.get(HEADER);
    const position = header && readRunPosition(header.contentType, header.bytes);
    const [channel, part] = [...parts].find(([name]) => name !== HEADER) ?? [];
    // Decoding a screenful of long channels takes seconds, so the browser gets a turn before each.
    if (part && part.bytes.length > LONG_CHANNEL_BYTES) await new Promise((resolve) => setTimeout(resolve));
    const lines = part && messageLines(part.contentType, part.bytes);
    const messages = channel && lines ? { channel, lines } : undefined;

    if (!position) return { checkpoint };
    const attached = Object.entries(checkpoint.attachments ?? {}).map(([name, attachment]) => ({
      ...attachment,
      name,
    }));
    const attachments = Object.fromEntries(writesToRead(attached).map((attachment) => [attachment.name, attachment]));
    const contents = await this.cairn.content.attachments({ ...checkpoint, attachments }, { signal: this.signal });
    const writes = [...contents.values()].flatMap(decodeRecords).filter(isWrite);
    return { checkpoint, position, messages, run: readRun(position, attached, writes) };
  }
}

/** The checkpoint of the graph that called a subgraph, if this checkpoint takes in its state and it still exists. */
export async function findCaller(
  cairn: Cairn,
  checkpoint: Checkpoint,
  parent: Checkpoint | null,
  signal: AbortSignal,
): Promise<Checkpoint | undefined> {
  const header = partOf(checkpoint, HEADER);
  if (!header || !takesCallersState(checkpoint, parent)) return undefined;
  const bytes = await cairn.checkpoints.readPart(checkpoint.id, HEADER, { signal });
  const caller = readRunPosition(header.contentType, bytes)?.caller;
  return caller && cairn.checkpoints.list({ ...caller, session: checkpoint.session, limit: 1 }, { signal }).first();
}

import assert from "node:assert/strict";
import { HumanMessage } from "@langchain/core/messages";
import { chat } from "../../test/adapters/langgraph/graphs.js";
import { median, millisecondsOf } from "../measures.js";
import { withDelay } from "../network.js";
import { bytes, type Finding, number, type Row, time } from "../report.js";
import { SAVERS, type Store } from "../savers.js";
import { realText, type Text } from "../text.js";

const LATE_TURNS = 11;
const ROUND_TRIP_MS = 30;
const THREAD = { configurable: { thread_id: "bench" } };

export interface Outcome {
  stored: number;
  lateTurn: number;
  delayedTurn?: number;
  sent?: Store["sent"];
}

/** A graph of one node answers 400 characters with 3,600. `DeltaChannel` has its default settings. */
export async function converse(
  store: Store,
  text: Text,
  turns: number,
  { delta = false, delayed = false } = {},
): Promise<Outcome> {
  const said: string[] = [];
  const say = (length: number): string => said[said.push(text(length)) - 1];
  const graphAt = (url?: string) => chat(store.open(url), { delta, reply: () => say(3600) });
  const lateTurnOf = async (count: number, url?: string): Promise<number> => {
    const graph = graphAt(url);
    const times = [];
    for (let turn = 0; turn < count; turn++) {
      const messages = [new HumanMessage(say(400))];
      times.push(await millisecondsOf(() => graph.invoke({ messages }, THREAD)));
    }
    return median(times.slice(-LATE_TURNS));
  };
  let lateTurn = 0;
  const stored = await store.growth(async () => {
    lateTurn = await lateTurnOf(turns);
  });
  const sent = store.sent && { ...store.sent };
  const delayedTurn =
    delayed && store.url
      ? await withDelay(store.url, ROUND_TRIP_MS, (url) => lateTurnOf(LATE_TURNS + 1, url))
      : undefined;
  const { messages } = (await graphAt().getState(THREAD)).values;
  assert.ok(
    messages.length === said.length && messages.every(({ content }, index) => content === said[index]),
    "The conversation came back changed",
  );
  return { stored, lateTurn, delayedTurn, sent };
}

/** Against which saver, in what, and by how many times Cairn is to be ahead. */
const TARGETS: [saver: string, measure: "stored" | "lateTurn", factor: number][] = [
  ["postgres", "stored", 100],
  ["postgres-delta", "stored", 2],
  ["postgres", "lateTurn", 2],
  ["sqlite", "lateTurn", 1],
  ["sqlite-delta", "lateTurn", 1],
];

export function* comparisons(outcomes: Record<string, Outcome>, times: boolean): Generator<Finding> {
  const { cairn } = outcomes;
  if (!cairn) return;
  yield {
    work: "Cairn's uploads",
    result: `${bytes(cairn.sent.bytes)} in ${number(cairn.sent.requests)} requests`,
    target: "4.5 MB",
    met: cairn.sent.bytes <= 4.5e6,
  };
  yield { work: "Cairn's stored bytes", result: bytes(cairn.stored), target: "2.0 MB", met: cairn.stored <= 2e6 };
  for (const [saver, measure, factor] of TARGETS) {
    if (!outcomes[saver] || (measure === "lateTurn" && !times)) continue;
    const ratio = outcomes[saver][measure] / cairn[measure];
    yield {
      work: `${measure === "stored" ? "Stored bytes" : "A late turn"}: ${SAVERS[saver].title} ÷ Cairn`,
      result: number(ratio, 1),
      target: `${factor} or more`,
      met: ratio >= factor,
    };
  }
}

export const langgraph: Row = async function* (settings) {
  const { scaled, savers, times } = settings;
  const turns = scaled(500);
  const outcomes: Record<string, Outcome> = {};
  for (const name of savers) {
    const { title, delta, withStore } = SAVERS[name];
    await withStore(async (store) => {
      outcomes[name] = await converse(store, realText(), turns, { delta, delayed: times });
    }, settings);
    const { stored, lateTurn, delayedTurn } = outcomes[name];
    const results = [
      `${bytes(stored)} stored`,
      times && `a late turn ${time(lateTurn)}`,
      delayedTurn && `${time(delayedTurn)} with ${ROUND_TRIP_MS} ms added to each round trip`,
    ];
    yield { work: `LangGraph, ${turns} turns: ${title}`, result: results.filter(Boolean).join("; ") };
  }
  yield* comparisons(outcomes, times);
};

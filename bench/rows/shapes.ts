import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import { HumanMessage } from "@langchain/core/messages";
import { Command } from "@langchain/langgraph";
import { bytes, type Finding, number, type Row, type Settings } from "../report.js";
import { SAVERS, type Store } from "../savers.js";
import { QUESTION, SHAPES, type Shape } from "../shapes.js";
import { realText } from "../text.js";

/** What a turn costs, as the mean of a stretch of turns. */
export interface TurnCost {
  stored: number;
  sent: number;
  requests: number;
  checkpoints: number;
  pendingWrites: number;
  /** The targets for `stored` and `sent`, which follow from the turn's new text and its checkpoints. */
  mayStore: number;
  maySend: number;
}

export interface ThreadOptions {
  delta?: boolean;
  /** Makes a new saver for every call of `invoke`, as a web server does. */
  freshSavers?: boolean;
}

/**
 * Runs one thread in stretches of so many turns, and returns what a turn cost in each. At the end a new saver must read
 * the messages that the last turn returned.
 */
export async function runThread(
  store: Store,
  shape: Shape,
  stretches: number[],
  { delta = false, freshSavers = false }: ThreadOptions = {},
): Promise<TurnCost[]> {
  const text = realText();
  const config = { configurable: { thread_id: `${shape.title} ${freshSavers}` } };
  let said: string[] = [];
  let [checkpoints, pendingWrites] = [0, 0];
  const say = (length: number): string => said[said.push(text(length)) - 1];
  const compile = () => {
    const checkpointer = store.open();
    const put = checkpointer.put.bind(checkpointer);
    checkpointer.put = (...args) => {
      checkpoints++;
      return put(...args);
    };
    const putWrites = checkpointer.putWrites.bind(checkpointer);
    checkpointer.putWrites = (config, writes, ...rest) => {
      pendingWrites += writes.length;
      return putWrites(config, writes, ...rest);
    };
    return shape.compile({ checkpointer, say, delta });
  };
  const longLived = compile();
  const invoke = (input: unknown) => (freshSavers ? compile() : longLived).invoke(input, config);

  let state: { messages: { content: unknown }[] } | undefined;
  const costs: TurnCost[] = [];
  for (const turns of stretches) {
    [said, checkpoints, pendingWrites] = [[], 0, 0];
    const before = { requests: 0, bytes: 0, ...store.sent };
    const stored = await store.growth(async () => {
      for (let turn = 0; turn < turns; turn++) {
        const first = state ? {} : shape.firstInput?.(say);
        state = await invoke({ ...first, messages: [new HumanMessage(say(QUESTION))] });
        if (shape.resumes) state = await invoke(new Command({ resume: say(QUESTION) }));
      }
    });
    const newText = Buffer.from(said.join(""));
    costs.push({
      stored: stored / turns,
      sent: ((store.sent?.bytes ?? 0) - before.bytes) / turns,
      requests: ((store.sent?.requests ?? 0) - before.requests) / turns,
      checkpoints: checkpoints / turns,
      pendingWrites: pendingWrites / turns,
      ...targetsOf(newText, checkpoints, turns),
    });
  }
  const contentsOf = ({ messages }) => messages.map(({ content }) => content);
  assert.deepEqual(contentsOf((await compile().getState(config)).values), contentsOf(state));
  return costs;
}

/** What each of some turns may store and send, if together they made this text and so many checkpoints. */
export function targetsOf(newText: Buffer, checkpoints: number, turns: number): Pick<TurnCost, "mayStore" | "maySend"> {
  return {
    mayStore: (1.25 * gzipSync(newText).length + 1000 * checkpoints) / turns,
    maySend: (1.5 * newText.length + 2000 * checkpoints) / turns,
  };
}

/** A late turn may cost this many times an early one. */
const MAX_GROWTH = 1.2;

/** Runs a thread of one graph with one saver, and returns what a turn cost in each stretch. */
export type RunShape = (shape: string, saver: string, stretches: number[], settings: Settings) => Promise<TurnCost[]>;

export const shapes: Row = (settings) => compareShapes(settings, runShape);

const runShape: RunShape = async (shape, saver, stretches, settings) => {
  const { delta, withStore } = SAVERS[saver];
  let costs: TurnCost[] = [];
  await withStore(async (store) => {
    costs = await runThread(store, SHAPES[shape], stretches, { delta, freshSavers: settings.freshSavers });
  }, settings);
  return costs;
};

export async function* compareShapes(settings: Settings, run: RunShape): AsyncGenerator<Finding> {
  const { scaled, savers } = settings;
  // The first turns are left out of the early stretch, because they pay for the thread and its first pages.
  const stretches = [5, 40, 115, 40].map(scaled);
  // The peers' threads are short, because most of them store the square of the length, which would be many gigabytes.
  const peerStretches = [15, 5].map(scaled);
  for (const shapeName of settings.shapes) {
    const shape = SHAPES[shapeName];
    for (const name of savers) {
      const { title, delta } = SAVERS[name];
      if (delta && shape.fixedState) continue;
      const costs = await run(shapeName, name, name === "cairn" ? stretches : peerStretches, settings);
      const work = `${shape.title}: ${title}`;
      if (name !== "cairn") {
        const [first, next] = peerStretches;
        yield { work, result: `${bytes(costs[1].stored)} stored in each of turns ${first + 1} to ${first + next}` };
        continue;
      }
      const [, early, , late] = costs;
      const describe = (measure: "stored" | "sent"): string =>
        `${number(late[measure])} B ${measure} (${number(late[measure] / early[measure], 2)} times an early turn)`;
      yield {
        work,
        result: `${describe("stored")}; ${describe("sent")}; ${number(late.checkpoints)} checkpoints and ${number(late.pendingWrites)} writes in ${number(late.requests, 1)} requests`,
        target: `${number(late.mayStore)} B; ${number(late.maySend)} B; ${MAX_GROWTH} times`,
        met:
          late.stored <= Math.min(late.mayStore, MAX_GROWTH * early.stored) &&
          late.sent <= Math.min(late.maySend, MAX_GROWTH * early.sent),
      };
    }
  }
}

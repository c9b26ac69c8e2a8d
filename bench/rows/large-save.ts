import assert from "node:assert/strict";
import type { TestServer } from "../../test/harness/server.js";
import { History } from "../history.js";
import { median, meteredClient, millisecondsOf, sum } from "../measures.js";
import { bytes, number, type Row, time } from "../report.js";
import { plainRequest, withBaseline, withCairn } from "../servers.js";
import { line4k, realText } from "../text.js";

const WARM_UP = 30;

/** Starts a history of some size, as an agent might hold it. Each call of the result adds 4 KB, and gives the whole. */
type Form = (size: number) => () => Buffer | string | object[];

const FORMS: Record<string, Form> = {
  bytes(size) {
    const history = new History(realText(), size);
    return () => history.grow();
  },
  "an array of messages"(size) {
    const [text, messages] = [realText(), []];
    const add = (): number => {
      const line = line4k(text, messages.length);
      messages.push(JSON.parse(line.toString()));
      return line.length;
    };
    for (let length = 0; length < size; ) length += add();
    return () => add() && messages;
  },
  "a string"(size) {
    const history = new History(realText(), size);
    let whole = history.bytes.toString();
    return () => {
      const { length } = history.bytes;
      whole += history.grow().toString("utf8", length);
      return whole;
    };
  },
};

const bodyOf = (value: ReturnType<ReturnType<Form>>) => (Array.isArray(value) ? JSON.stringify(value) : value);

function check(found: Uint8Array, value: ReturnType<ReturnType<Form>>): void {
  assert.ok(Buffer.from(bodyOf(value)).equals(found), "The history came back changed");
}

/** The sizes take turns, so that a drift in the machine's speed falls on both. */
async function timeCairn(server: TestServer, form: Form, sizes: number[], saves: number) {
  const { cairn } = await meteredClient(server);
  await new History(realText()).saveSteps(cairn.session("warm-up"), WARM_UP);
  const runs = sizes.map((size, index) => ({
    grow: form(size),
    session: cairn.session(`size-${index}`),
    whole: [],
    worker: [],
  }));
  for (let step = 0; step <= saves; step++) {
    for (const run of runs) {
      const history = run.grow();
      const whole = await millisecondsOf(() => run.session.save({ history }));
      await server.idle();
      const { ms } = (await server.logLines()).findLast(({ route }) => route === "/v1/checkpoints");
      if (step === saves) check(await cairn.checkpoints.readPart(run.session.head, "history"), history);
      // The first save brings the history that the others add to.
      if (step === 0) continue;
      run.whole.push(whole);
      run.worker.push(ms);
    }
  }
  return runs.map(({ whole, worker }) => ({ whole: median(whole), worker: middleMean(worker) }));
}

/** The Worker's clock counts whole milliseconds, too coarse for a median. */
function middleMean(values: number[]): number {
  const quarter = values.length >> 2;
  const middle = values.toSorted((a, b) => a - b).slice(quarter, values.length - quarter);
  return sum(middle) / middle.length;
}

async function timeBaseline({ url }: TestServer, grow: ReturnType<Form>, saves: number): Promise<number> {
  for (let step = 0; step < WARM_UP; step++) await plainRequest(`${url}/warm-up`, { method: "POST", body: "x" });
  const times = [];
  for (let step = 1; step <= saves; step++) {
    const history = grow();
    times.push(await millisecondsOf(() => plainRequest(`${url}/large`, { method: "POST", body: bodyOf(history) })));
    if (step === saves) check(await plainRequest(`${url}/large`), history);
  }
  return median(times);
}

/** The median time of `session.append` with 4 KB, onto histories of these sizes. */
async function timeAppends(server: TestServer, sizes: number[], saves: number): Promise<number[]> {
  const { cairn } = await meteredClient(server);
  const runs = sizes.map((size, index) => ({
    grow: FORMS["an array of messages"](size) as () => object[],
    session: cairn.session(`append-${index}`),
    times: [],
  }));
  for (const { grow, session } of runs) await session.save({ history: grow() });
  for (let step = 1; step <= WARM_UP + saves; step++) {
    for (const { grow, session, times } of runs) {
      const history = grow();
      times.push(await millisecondsOf(() => session.append("history", history.slice(-1))));
      await server.idle();
      if (step === WARM_UP + saves) check(await cairn.checkpoints.readPart(session.head, "history"), history);
    }
  }
  return runs.map(({ times }) => median(times.slice(WARM_UP)));
}

export const largeSave: Row = async function* ({ scaled, times }) {
  if (!times) return;
  const size = scaled(10e6);
  const saves = Math.max(5, scaled(40));
  for (const [name, form] of Object.entries(FORMS)) {
    const [small, large] = await withCairn((server) => timeCairn(server, form, [100e3, size], saves));
    const baseline = await withBaseline((server) => timeBaseline(server, form(size), saves));
    yield {
      work: `A 4 KB save onto ${bytes(size)}, held as ${name}`,
      result: `${time(large.whole)}; baseline ${time(baseline)}: ${number(baseline / large.whole, 1)} times as fast`,
      target: "10 times",
      met: baseline >= 10 * large.whole,
    };
    yield {
      work: "The Worker's time for it",
      result: `${time(large.worker)}; onto 100 KB ${time(small.worker)}: ${number(large.worker / small.worker, 2)} times`,
      target: "1.2 times",
      met: large.worker <= 1.2 * small.worker,
    };
  }
  const [small, large] = await withCairn((server) => timeAppends(server, [100e3, size], saves));
  yield {
    work: `\`append\` of 4 KB onto ${bytes(size)}`,
    result: `${time(large)}; onto 100 KB ${time(small)}: ${number(large / small, 2)} times`,
    target: "1.2 times",
    met: large <= 1.2 * small,
  };
};

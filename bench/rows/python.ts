// The Python SDK and its saver. Python does the work, and the stores are measured here, as for the other rows.
import { join } from "node:path";
import type { TestServer } from "../../test/harness/server.js";
import { withFolder } from "../folder.js";
import { growthOf, median, operationsOf, sum } from "../measures.js";
import { withPostgres } from "../postgres.js";
import { type Driver, withPython } from "../python.js";
import { bytes, number, type Row, type Settings, time } from "../report.js";
import { SAVERS } from "../savers.js";
import { withBaseline, withCairn } from "../servers.js";
import { comparisons, type Outcome } from "./langgraph.js";
import { compareShapes, type RunShape, targetsOf } from "./shapes.js";

/** Enough for the longest thread, which is the fan-out's. */
const THREAD_TEXT = 4e6;
const LATE_TURNS = 11;

/** What python/bench/threads.py measures. `saverMs` is CPU time, and includes `serialiserMs`. */
type Turn = Partial<Record<"ms" | "saverMs" | "serialiserMs" | "requests" | "sent" | "put" | "put_writes", number>>;

interface Stretch {
  said: string;
  turns: Turn[];
  stored: number;
}

interface Thread {
  python: Driver;
  /** Only for Cairn. */
  server?: TestServer;
}

const totalOf = (turns: Turn[], measure: keyof Turn): number => sum(turns.map((turn) => turn[measure] ?? 0));

/** Gives work a new thread of a graph, in an empty store. */
function withThread<Result>(
  shape: string,
  saver: string,
  { freshSavers, postgresUrl }: Settings,
  work: (thread: Thread) => Promise<Result>,
): Promise<Result> {
  const [store] = saver.split("-");
  const at = (url: string, server?: TestServer): Promise<Result> =>
    withPython(THREAD_TEXT, async (python) => {
      const { token } = (await server?.newOwner()) ?? {};
      await python("open_thread", { store, url, token, shape, delta: SAVERS[saver].delta, fresh_savers: freshSavers });
      const result = await work({ python, server });
      await python("finish");
      return result;
    });
  if (store === "cairn") return withCairn((server) => at(server.url, server));
  if (store === "sqlite") return withFolder((folder) => at(join(folder, "checkpoints.sqlite")));
  return postgresUrl ? at(postgresUrl) : withPostgres(at);
}

async function runStretch({ python, server }: Thread, turns: number): Promise<Stretch> {
  if (!server) {
    const before = await python<number>("size");
    return { ...(await python<Stretch>("run", { turns })), stored: (await python<number>("size")) - before };
  }
  let stretch: Stretch;
  const growth = await growthOf(server, async () => {
    stretch = await python("run", { turns });
    await server.sweep();
  });
  return { ...stretch, stored: growth.total };
}

const runShape: RunShape = (shape, saver, stretches, settings) =>
  withThread(shape, saver, settings, async (thread) => {
    const costs = [];
    for (const count of stretches) {
      const { said, turns, stored } = await runStretch(thread, count);
      costs.push({
        stored: stored / count,
        sent: totalOf(turns, "sent") / count,
        requests: totalOf(turns, "requests") / count,
        checkpoints: totalOf(turns, "put") / count,
        pendingWrites: totalOf(turns, "put_writes") / count,
        ...targetsOf(Buffer.from(said), totalOf(turns, "put"), count),
      });
    }
    return costs;
  });

export const pythonShapes: Row = async function* (settings) {
  for await (const finding of compareShapes(settings, runShape)) yield { ...finding, work: `Python: ${finding.work}` };
};

async function countThirdTurn({ python, server }: Thread): Promise<{ requests: number; d1Calls: number }> {
  await python("run", { turns: 2 });
  let third: Stretch;
  const { d1Calls } = await operationsOf(server, async () => {
    third = await python("run", { turns: 1 });
  });
  return { requests: totalOf(third.turns, "requests"), d1Calls };
}

export const pythonLanggraph: Row = async function* (settings) {
  const { scaled, savers, times } = settings;
  const outcomes: Record<string, Outcome> = {};
  for (const saver of savers) {
    const { turns, stored } = await withThread("plain", saver, settings, (thread) => runStretch(thread, scaled(500)));
    const late = (measure: keyof Turn): number => median(turns.slice(-LATE_TURNS).map((turn) => turn[measure]));
    const sent = { requests: totalOf(turns, "requests"), bytes: totalOf(turns, "sent") };
    outcomes[saver] = { stored, lateTurn: late("ms"), sent };
    yield {
      work: `Python: LangGraph, ${turns.length} turns: ${SAVERS[saver].title}`,
      result: `${bytes(stored)} stored${times ? `; a late turn ${time(late("ms"))}` : ""}`,
    };
    if (saver !== "cairn" || !times) continue;
    const [own, serialiser] = [late("saverMs") - late("serialiserMs"), late("serialiserMs")];
    yield {
      work: "Python: the saver's own CPU time in a late turn",
      result: `${time(own)}; the serialiser's ${time(serialiser)}: ${number(own / serialiser, 2)} times`,
      target: "1.5 times",
      met: own <= 1.5 * serialiser,
    };
  }
  for (const finding of comparisons(outcomes, times)) yield { ...finding, work: `Python: ${finding.work}` };
  if (!savers.includes("cairn")) return;

  const { requests, d1Calls } = await withThread("plain", "cairn", settings, countThirdTurn);
  yield { work: "Python: a turn's requests", result: `${requests}`, target: "4", met: requests <= 4 };
  yield { work: "Python: its D1 calls, in sequence", result: `${d1Calls}`, target: "5", met: d1Calls <= 5 };
};

export const pythonSave: Row = async function* ({ scaled, times }) {
  if (!times) return;
  const [size, saves] = [scaled(10e6), Math.max(5, scaled(40))];
  for (const form of ["bytes", "a list of messages", "a string"]) {
    const { cairn, baseline } = await withCairn((server) =>
      withBaseline(({ url: baseline_url }) =>
        withPython(size + 4000 * saves, async (python) => {
          const options = { url: server.url, token: (await server.newOwner()).token, baseline_url, form, size, saves };
          return python<{ cairn: number; baseline: number }>("time_saves", options);
        }),
      ),
    );
    yield {
      work: `Python: a 4 KB save onto ${bytes(size)}, held as ${form}`,
      result: `${time(cairn)}; baseline ${time(baseline)}: ${number(baseline / cairn, 1)} times as fast`,
      target: "10 times",
      met: baseline >= 10 * cairn,
    };
  }
};

export const pythonFile: Row = async function* ({ scaled }) {
  const mebibytes = scaled(1024);
  const { before, goingIn, comingOut } = await withCairn((server) =>
    withPython(0, async (python) => {
      const options = { url: server.url, token: (await server.newOwner()).token, mebibytes };
      return python<Record<"before" | "goingIn" | "comingOut", number>>("move_file", options);
    }),
  );
  yield {
    work: `Python: a file of ${number(mebibytes)} MiB`,
    result: `${bytes(goingIn - before)} more going in and ${bytes(comingOut - before)} coming out than the ${bytes(before)} before`,
    target: "100 MB",
    met: Math.max(goingIn, comingOut) - before < 100e6,
  };
};

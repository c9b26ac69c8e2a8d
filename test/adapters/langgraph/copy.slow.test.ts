import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Command, interrupt, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { emptyCheckpoint, uuid6 } from "@langchain/langgraph-checkpoint";
import { withPostgres } from "../../../bench/postgres.js";
import { peers } from "../../../bench/savers.js";
import { listLinks } from "../../../src/adapters/langgraph/copy-links.js";
import { CairnSaver, copyThreads } from "../../../src/adapters/langgraph/index.js";
import { noise } from "../../harness/data.js";
import { all, useOwners } from "../helpers.js";
import { approval } from "./approval.mjs";
import { chat, conversation, Log, META, put, say, texts, textsOf, thread } from "./graphs.js";
import { build, randomStages } from "./random-graphs.js";

const { PostgresSaver, SqliteSaver, pg } = await peers({ optimised: false });
const { connect } = useOwners();
let pool: InstanceType<typeof pg.Pool>;
let schemas = 0;

beforeAll(
  () =>
    new Promise((started, failed) => {
      const stopped = withPostgres(async (connectionString) => {
        pool = new pg.Pool({ connectionString });
        await new Promise((stop) => started(() => Promise.all([stop(), stopped])));
        await pool.end();
      }).catch(failed);
    }),
);

const OTHERS = {
  sqlite: async () => SqliteSaver.fromConnString(":memory:"),
  async postgres() {
    const saver = new PostgresSaver(pool, undefined, { schema: `test_${schemas++}` });
    await saver.setup();
    return saver;
  },
};
const newCairn = async (options = {}) => new CairnSaver({ ...(await connect()), ...options });
const statusOf = async (saver, id = "t") => (await saver.cairn.sessions.get(id)).status;
const answer = (graph, resume) => graph.invoke(new Command({ resume }), thread());
const reasonsOf = (copy) => copy.then(expect.unreachable, (error) => error.details.threads);

async function historyOf(graph) {
  const states = await all(graph.getStateHistory(thread()));
  return states.map((state) => [state.config.configurable.checkpoint_id, state.createdAt, state.next, textsOf(state)]);
}

describe.each(Object.keys(OTHERS))("%s", (kind) => {
  const open = OTHERS[kind];

  test("a thread that waits in a subgraph is in the inbox, and resumes in a new process", async () => {
    const [source, options] = [await open(), await connect()];
    const cairn = new CairnSaver(options);
    await say(approval(source), "hello");
    const reports = [];
    const report = await copyThreads(source, cairn, { onProgress: (progress) => reports.push(progress) });
    expect(report).toEqual({ totalThreads: 1, threads: 1, checkpoints: 5, ahead: [] });
    expect(reports.map(({ checkpoints }) => checkpoints)).toEqual([1, 2, 3, 4, 5, 5]);
    expect((await cairn.cairn.sessions.list({ status: "waiting" }).toArray()).map(({ id }) => id)).toEqual(["t"]);

    const env = { CAIRN_URL: options.url, CAIRN_TOKEN: options.token };
    const { stdout } = await promisify(execFile)(process.execPath, ["test/adapters/langgraph/approval.mjs"], { env });
    expect(JSON.parse(stdout)).toEqual(["hello", "draft", "yes"]);
    expect(await copyThreads(source, cairn)).toMatchObject({ checkpoints: 0, ahead: ["t"] });
    expect(await statusOf(cairn)).toBe("completed");

    await copyThreads(cairn, source);
    expect(await historyOf(approval(source))).toEqual(await historyOf(approval(cairn)));
  });

  test("a waiting thread leaves Cairn, and resumes", async () => {
    const [cairn, target] = [await newCairn(), await open()];
    await say(approval(cairn), "hello");
    await copyThreads(cairn, target);
    expect(textsOf({ values: await answer(approval(target), "yes") })).toEqual(["hello", "draft", "yes"]);
  });

  test.each([{}, { snapshotFrequency: 3 }])("a history with a branch goes in and out whole: %j", async (shape) => {
    const [source, cairn, target] = [await open(), await newCairn(), await open()];
    const graph = chat(source, shape);
    await say(graph, "a");
    const { config } = await graph.getState(thread());
    await say(graph, "b");
    await say(graph, "c", config);
    await copyThreads(source, cairn);
    await say(graph, "d");
    expect((await copyThreads(source, cairn)).checkpoints).toBe(3);
    await copyThreads(cairn, target);
    for (const saver of [cairn, target]) {
      expect(await historyOf(chat(saver, shape))).toEqual(await historyOf(graph));
      await say(chat(saver, shape), "e");
      expect(await texts(chat(saver, shape))).toEqual([...(await texts(graph)), ...conversation("e")]);
    }
  });

  test.each([3, 100])("a fork leaves with the delta channel that it inherited (%i)", async (snapshotFrequency) => {
    const [cairn, target] = [await newCairn(), await open()];
    for (const text of "ab") await say(chat(cairn, { snapshotFrequency }), text);
    const fork = await cairn.fork(thread(), { threadId: "fork" });
    expect((await copyThreads(cairn, target, { threadIds: ["fork"] })).totalThreads).toBe(1);
    expect(await copyThreads(cairn, target, { threadIds: ["fork"] })).toMatchObject({ checkpoints: 0, ahead: [] });
    await say(chat(target, { snapshotFrequency }), "c", fork);
    expect(await texts(chat(target, { snapshotFrequency }), fork)).toEqual(conversation("a", "b", "c"));
  });

  test("pages miss no checkpoint, even where threads have the same ids", async () => {
    const source = await open();
    for (const [id, count] of [3, 210, 30].map((count) => [uuid6(-1), count])) {
      for (let index = 0; index < count; index++)
        await source.put(thread(`t${index}`), { ...emptyCheckpoint(), id }, META, {});
    }
    const links = await all(listLinks(source));
    expect([links.length, new Set(links.map((link) => link.thread + link.id)).size]).toEqual([243, 243]);
  });
});

test("a task that had finished beside a waiting one does not run again, and a second question is not undone", async () => {
  let runs = 0;
  const graphOf = (checkpointer) =>
    new StateGraph(Log)
      .addNode("ask", () => ({ log: [interrupt("first?"), interrupt("second?")] }))
      .addNode("work", () => ({ log: [`work ${++runs}`] }))
      .addEdge(START, "ask")
      .addEdge(START, "work")
      .compile({ checkpointer });
  const [source, cairn] = [await OTHERS.postgres(), await newCairn()];
  await graphOf(source).invoke({ log: [] }, thread());
  await copyThreads(source, cairn);
  expect(await statusOf(cairn)).toBe("waiting");
  await answer(graphOf(cairn), "one");
  expect((await copyThreads(source, cairn)).ahead).toEqual(["t"]);
  expect((await answer(graphOf(cairn), "two")).log).toEqual(["one", "two", "work 1"]);
});

test("a copy that is stopped goes on from where it was", async () => {
  const [source, cairn] = [new MemorySaver(), await newCairn()];
  for (const text of "ab") await say(chat(source), text);
  const onProgress = ({ checkpoints }) => {
    if (checkpoints === 2) throw new Error("stop");
  };
  await expect(copyThreads(source, cairn, { onProgress })).rejects.toThrow("stop");
  expect((await copyThreads(source, cairn)).checkpoints).toBe(4);
  expect(await historyOf(chat(cairn))).toEqual(await historyOf(chat(source)));
});

test("a rewound thread leaves as it stands", async () => {
  const [cairn, target] = [await newCairn(), await OTHERS.postgres()];
  await say(chat(cairn, { delta: true }), "a");
  const { config } = await chat(cairn, { delta: true }).getState(thread());
  await say(chat(cairn, { delta: true }), "b");
  await cairn.rewind(config);
  await copyThreads(cairn, target);
  expect(await texts(chat(target, { delta: true }))).toEqual(conversation("a"));
});

test("threads that cannot be copied are named with their reasons, and the others are copied", async () => {
  const [cairn, target] = [await newCairn(), await OTHERS.postgres()];
  for (const saver of [cairn, target]) await say(chat(saver), "mine", thread("taken"));
  await put(cairn, thread("lossy"), { due: new Date(0) });
  await say(chat(cairn), "a");
  const copy = () => copyThreads(cairn, target, { threadIds: ["taken", "lossy", "absent", "t"] });
  for (const _ of ["first", "again"]) {
    expect(await reasonsOf(copy())).toEqual({
      taken: expect.stringContaining("each have steps"),
      lossy: expect.stringContaining('the channel "due"'),
      absent: "The source has no such thread",
    });
  }
  expect(await texts(chat(target))).toEqual(conversation("a"));
  await expect(copyThreads(cairn, target, { threadIds: "t" })).rejects.toThrow("must be a list");
  await expect(copyThreads(await newCairn({ token: "wrong" }), target)).rejects.toMatchObject({ code: "UNAUTHORIZED" });
});

const [FIRST_SEED, LAST_SEED = FIRST_SEED] = (process.env.SEEDS ?? "1-2").split("-").map(Number);
const SEEDS = Array.from({ length: LAST_SEED - FIRST_SEED + 1 }, (_, index) => FIRST_SEED + index);

test.each(SEEDS)("a random graph that moves after every run does what one that stays does: seed %i", async (seed) => {
  const bytes = noise(seed, 1000).values();
  const pick = (items) => items[bytes.next().value % items.length];
  const stages = randomStages(pick);
  const runOn = async (checkpointer, text, failing) => {
    const world = { ran: [], failing };
    const graph = build(stages, world).compile({ checkpointer });
    const { tasks } = await graph.getState(thread());
    const asked = tasks.flatMap((task) => (task.result ? [] : task.interrupts));
    const [first] = asked.sort((a, b) => a.value.localeCompare(b.value));
    const input = first ? new Command({ resume: { [first.id]: text } }) : tasks.length ? null : { log: [text] };
    const error = await graph.invoke(input, thread()).then(() => undefined, String);
    return { error, ran: world.ran.sort(), values: (await graph.getState(thread())).values };
  };
  const [stays, savers] = [new MemorySaver(), [await OTHERS.postgres(), await newCairn()]];
  for (const text of "abcd") {
    const failing = pick([true, false]);
    expect(await runOn(savers[0], text, failing)).toEqual(await runOn(stays, text, failing));
    expect((await copyThreads(savers[0], savers[1])).ahead).toEqual([]);
    savers.reverse();
  }
});

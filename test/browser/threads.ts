import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { AIMessage, RemoveMessage, ToolMessage } from "@langchain/core/messages";
import {
  Annotation,
  DeltaChannel,
  interrupt,
  messagesDeltaReducer,
  messagesStateReducer,
  Send,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { CairnSaver } from "../../src/adapters/langgraph/index.js";

export const configOf = (thread_id) => ({ configurable: { thread_id }, durability: "sync" });

const LIST = { reducer: messagesStateReducer, default: () => [] };
const stateOf = (messages = Annotation(LIST)) => Annotation.Root({ messages, city: Annotation() });
const say = (id, content) => new AIMessage({ id, content });

/** The graphs whose threads the tests read. `threads.py` has the same ones. */
export function graphsOf(connection) {
  const checkpointer = new CairnSaver(connection);
  const chain = (state, nodes) => new StateGraph(state).addSequence(nodes).addEdge(START, Object.keys(nodes)[0]);
  const plan = () => ({ city: "Paris", messages: [say("plan", "Paris it is")] });
  const approve = ({ city }) => ({
    messages: [say("answer", `Approved: ${interrupt({ question: `Book ${city}?` })}`)],
  });
  const ask = (question) => () => ({ messages: [say(question, `${question} ${interrupt(question)}`)] });
  const book = ({ city }) => ({ messages: [say("booked", `Booked ${city}`)] });
  const edits = {
    draft: () => ({ messages: [say("a", "First draft"), say("b", "A mistake")] }),
    revise: () => ({ messages: [say("a", "Second draft")] }),
    retract: () => ({ messages: [new RemoveMessage({ id: "b" })] }),
  };
  const weather = () => ({
    messages: [
      new AIMessage({ content: "", tool_calls: [{ id: "c", name: "weather", args: { city: "Oslo" } }] }),
      new ToolMessage({ content: "No such station", tool_call_id: "c", status: "error" }),
    ],
  });
  const charge = () => {
    throw new RangeError("The card was declined");
  };
  const builders = {
    booked: chain(stateOf(), { plan, book }),
    waiting: chain(stateOf(), { plan, approve, book }),
    failing: chain(stateOf(), { weather, charge }),
    edited: chain(stateOf(), edits),
    delta: chain(
      stateOf(() => new DeltaChannel(messagesDeltaReducer, { snapshotFrequency: 100 })),
      edits,
    ),
    snapshots: chain(
      stateOf(() => new DeltaChannel(messagesDeltaReducer, { snapshotFrequency: 2 })),
      edits,
    ),
    nested: chain(stateOf(), { plan, trip: chain(stateOf(), { book, approve }).compile() }),
    parallel: new StateGraph(stateOf())
      .addNode({ hotel: ask("Hotel?"), plan, train: ask("Train?") })
      .addEdge(START, "hotel")
      .addEdge(START, "plan")
      .addEdge(START, "train"),
    fanned: new StateGraph(stateOf())
      .addNode("search", ({ city }) => ({ messages: [say(city, `Found ${city}`)] }))
      .addConditionalEdges(START, () => ["Oslo", "Rome"].map((city) => new Send("search", { city }))),
  };
  return Object.fromEntries(
    Object.entries(builders).map(([name, builder]) => [name, builder.compile({ checkpointer })]),
  );
}

/** Runs each graph once, in the thread of its name. Returns the text of each thread's messages, as `getState` gives them. */
export async function runThreads(connection) {
  const runs = Object.entries(graphsOf(connection)).map(async ([name, graph]) => {
    await graph.invoke({ messages: [{ role: "user", content: "Plan a trip" }] }, configOf(name)).catch((error) => {
      if (name !== "failing") throw error;
    });
    return [name, (await graph.getState(configOf(name))).values.messages.map(({ content }) => content)];
  });
  return Object.fromEntries(await Promise.all(runs));
}

/** Runs `threads.py`, in the environment that `python/check` makes, and returns what it prints. */
export async function runPython({ url, token }, ...args) {
  const env = { PATH: process.env.PATH, PYTHONPATH: "python/src", CAIRN_URL: url, CAIRN_TOKEN: token };
  const { stdout } = await promisify(execFile)("python/.venv/bin/python", ["test/browser/threads.py", ...args], {
    env,
  });
  return JSON.parse(stdout);
}

// Each graph makes a large value besides its state, on every turn a little longer, in a form that the state does not have.
import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { Annotation, Command, interrupt, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { Cairn } from "../../../src/client/index.js";
import { noise } from "../../harness/data.js";
import { prose, tap, useOwners } from "../helpers.js";
import { thread } from "./graphs.js";

const { connect } = useOwners();

const State = Annotation.Root({ ...MessagesAnnotation.spec, prompt: Annotation(), image: Annotation() });
const shortText = (seed) => `${seed} ${prose(seed, 150)}`;
const answer = ({ messages }) => ({ messages: [new AIMessage(shortText(messages.length))] });
const plain = (messages) => messages.map((one) => ({ role: one.getType(), content: one.content, id: one.id }));
const joinPrompt = (state) => ({ ...answer(state), prompt: state.messages.map(({ content }) => content).join("\n") });

const steps = (...nodes) =>
  new StateGraph(State).addSequence(nodes.map((node, at) => [`step${at}`, node])).addEdge(START, "step0");

const GRAPHS = {
  "the whole conversation as each input": { builder: steps(answer), resends: true },
  "a prompt that is cleared again": { builder: steps(joinPrompt, () => ({ prompt: "" })) },
  "a prompt that is cleared after an interrupt": {
    builder: steps(joinPrompt, () => ({ prompt: interrupt("Go on?") })),
    resumes: true,
  },
  "a prompt that only a subgraph has": {
    builder: new StateGraph(MessagesAnnotation).addNode("inner", steps(joinPrompt).compile()).addEdge(START, "inner"),
  },
  "a node that returns the conversation as plain objects": {
    builder: steps((state) => ({ messages: [...plain(state.messages), ...answer(state).messages] })),
  },
  "bytes that are given to a subgraph": {
    builder: steps(({ image }) => (image ? {} : { image: new Uint8Array(noise(1, 20_000)) }), steps(answer).compile()),
  },
};

/** Starts a thread with 200 short messages. Each call of `turn` runs one more turn, and returns the bytes that it sent. */
async function startThread({ builder, resends = false, resumes = false }, { hasNewSavers }) {
  const [options, wire] = [await connect(), tap()];
  const compile = () => builder.compile({ checkpointer: new CairnSaver({ ...options, fetch: wire.fetch }) });
  const longLived = compile();
  const invoke = (input) => (hasNewSavers ? compile() : longLived).invoke(input, thread());
  let state = { messages: [] };
  async function turn(count = 1) {
    wire.reset();
    const added = Array.from({ length: count }, (_, at) => new HumanMessage(shortText(state.messages.length + at)));
    state = await invoke({ messages: [...(resends ? plain(state.messages) : []), ...added] });
    if (resumes) state = await invoke(new Command({ resume: "yes" }));
    const sent = wire.sent();
    expect(plain((await compile().getState(thread())).values.messages)).toEqual(plain(state.messages));
    return sent;
  }
  await turn(200);
  await turn();
  return { turn, wire, cairn: new Cairn(options) };
}

test.for(Object.entries(GRAPHS))("with %s, a new saver sends no more than a long-lived one", async ([, graph]) => {
  const sent = [];
  for (const hasNewSavers of [false, true]) sent.push(await (await startThread(graph, { hasNewSavers })).turn());
  // How requests fall together varies from run to run. The by-product alone is over 30 KB.
  expect(sent[1]).toBeLessThan(sent[0] + 3000);
  expect(sent[1]).toBeLessThan(20_000);
});

test("a by-product that has been deleted is sent again, and is found on the turn after", async () => {
  const { turn, cairn } = await startThread(GRAPHS["the whole conversation as each input"], { hasNewSavers: true });
  const [{ at }] = (await cairn.sessions.latest("t")).metadata.byProducts;
  await cairn.checkpoints.delete(at[0]);
  expect(await turn()).toBeGreaterThan(30_000);
  expect(await turn()).toBeLessThan(10_000);
});

test("a by-product that is not made again is never read, and is forgotten after the next turn", async () => {
  const graph = {
    builder: steps(
      (state) => (state.messages.length > 202 ? answer(state) : joinPrompt(state)),
      () => ({ prompt: "" }),
    ),
  };
  const { turn, wire, cairn } = await startThread(graph, { hasNewSavers: true });
  const byProducts = async () => (await cairn.sessions.latest("t")).metadata.byProducts;
  expect(await byProducts()).toBeDefined();
  await turn();
  await turn();
  expect(wire.requests.filter(({ line }) => line.includes("/parts/"))).toEqual([]);
  expect(await byProducts()).toBeUndefined();
});

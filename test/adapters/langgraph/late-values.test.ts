import { AIMessage } from "@langchain/core/messages";
import { Annotation, DeltaChannel, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { CairnSaver, copyThreads } from "../../../src/adapters/langgraph/index.js";
import { all, useOwners } from "../helpers.js";
import { thread } from "./graphs.js";

const { connect } = useOwners();

function push(list, items) {
  list.push(...items);
  return list;
}

/** Returns a new list, but adds the text to the message that is in it. */
function extend(messages, [text]) {
  if (messages.length === 0) return [text];
  messages[0].content += text;
  return [...messages];
}

const State = Annotation.Root({
  list: Annotation({ reducer: push, default: () => [] }),
  messages: Annotation({ reducer: extend, default: () => [] }),
  noDefault: Annotation({ reducer: push }),
  nested: Annotation({ reducer: (old, items) => push(old.items, items) && old, default: () => ({ items: [] }) }),
});

async function historyOf(checkpointer) {
  const write = (name) => () => ({ list: [name], noDefault: [name], nested: [name], messages: [name] });
  const graph = new StateGraph(State)
    .addSequence([
      ["a", write("a")],
      ["idle", () => ({})],
      ["b", write("b")],
      ["c", write("c")],
    ])
    .addEdge(START, "a")
    .compile({ checkpointer });
  await graph.invoke({ list: ["first"], messages: [new AIMessage("")] }, thread());
  await graph.invoke({ list: ["second"] }, thread());
  return (await all(graph.getStateHistory(thread()))).map(({ values }) => ({
    ...values,
    messages: values.messages?.map(({ content }) => content),
  }));
}

test("a reducer that changes its value in place leaves each checkpoint as it was", async () => {
  expect(await historyOf(new CairnSaver(await connect()))).toEqual(await historyOf(new MemorySaver()));
});

test("a delta channel that is changed in place gets no write twice, nor does a copy of its thread lose one", async () => {
  const log = () => new DeltaChannel((list, writes) => push(list, writes.flat()), { snapshotFrequency: 2 });
  const builder = new StateGraph(Annotation.Root({ log }))
    .addSequence([..."abcd"].map((name) => [name, () => ({ log: [name] })]))
    .addEdge(START, "a");
  const [source, target] = [new CairnSaver(await connect()), new CairnSaver(await connect())];
  await builder.compile({ checkpointer: source }).invoke({ log: ["0"] }, thread());
  await copyThreads(source, target);
  for (const checkpointer of [source, target]) {
    const history = await all(builder.compile({ checkpointer }).getStateHistory(thread()));
    expect(history.map(({ values }) => values.log.join(""))).toEqual(["0abcd", "0abc", "0ab", "0a", "0", ""]);
  }
});

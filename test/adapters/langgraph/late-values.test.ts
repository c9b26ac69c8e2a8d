import { Annotation, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { all, useOwners } from "../helpers.js";
import { thread } from "./graphs.js";

const { connect } = useOwners();

function push(list, items) {
  list.push(...items);
  return list;
}

const State = Annotation.Root({
  list: Annotation({ reducer: push, default: () => [] }),
  noDefault: Annotation({ reducer: push }),
  nested: Annotation({ reducer: (old, items) => push(old.items, items) && old, default: () => ({ items: [] }) }),
});

async function historyOf(checkpointer) {
  const write = (name) => () => ({ list: [name], noDefault: [name], nested: [name] });
  const graph = new StateGraph(State)
    .addSequence([
      ["a", write("a")],
      ["idle", () => ({})],
      ["b", write("b")],
      ["c", write("c")],
    ])
    .addEdge(START, "a")
    .compile({ checkpointer });
  for (const text of ["first", "second"]) await graph.invoke({ list: [text] }, thread());
  return (await all(graph.getStateHistory(thread()))).map(({ values }) => values);
}

test("a reducer that changes its value in place leaves each checkpoint as it was", async () => {
  expect(await historyOf(new CairnSaver(await connect()))).toEqual(await historyOf(new MemorySaver()));
});

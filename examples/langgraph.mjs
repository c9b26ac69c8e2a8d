// A LangGraph graph that survives being killed. Stop it at any moment and run it again: it goes on where it was.
//
//   CAIRN_TOKEN=... node examples/langgraph.mjs
import { setTimeout as sleep } from "node:timers/promises";
import { AIMessage, HumanMessage } from "@langchain/core/messages";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { CairnSaver } from "cairn-checkpoints/langgraph";

const STOPS = ["Bergen", "Voss", "Myrdal", "Finse", "Geilo", "Oslo"];

/** Stands in for a model: it takes its time, and names the next stop. */
async function model({ messages }) {
  const stop = STOPS[messages.length - 1];
  console.log(`working on ${stop}`);
  await sleep(Number(process.env.STEP_MS ?? 1000));
  return { messages: [new AIMessage(stop)] };
}

const checkpointer = new CairnSaver();
const graph = new StateGraph(MessagesAnnotation)
  .addNode("model", model)
  .addEdge(START, "model")
  .addConditionalEdges("model", ({ messages }) => (messages.length > STOPS.length ? END : "model"))
  .compile({ checkpointer });

// With "sync", a step starts only when the one before it is saved.
const config = { configurable: { thread_id: process.env.CAIRN_SESSION ?? "langgraph-example" }, durability: "sync" };
const resumes = (await checkpointer.getTuple(config)) !== undefined;
console.log(resumes ? "resuming" : "starting afresh");

const { messages } = await graph.invoke(resumes ? null : { messages: [new HumanMessage("Plan the trip.")] }, config);
console.log(`result: ${messages.map((message) => message.content).join(" > ")}`);
await checkpointer.deleteThread(config.configurable.thread_id);

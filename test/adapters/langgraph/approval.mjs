// A graph whose subgraph drafts, and then asks. Run as a program, it answers the thread `t` in Cairn.
import { fileURLToPath } from "node:url";
import { Command, interrupt, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";

export function approval(checkpointer) {
  const review = new StateGraph(MessagesAnnotation)
    .addNode("draft", () => ({ messages: [{ role: "ai", content: "draft" }] }))
    .addNode("ask", () => ({ messages: [{ role: "user", content: interrupt("Send it?") }] }))
    .addEdge(START, "draft")
    .addEdge("draft", "ask");
  return new StateGraph(MessagesAnnotation)
    .addNode("review", review.compile())
    .addEdge(START, "review")
    .compile({ checkpointer });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { CairnSaver } = await import("../../../dist/sdk/langgraph.js");
  const config = { configurable: { thread_id: "t" } };
  const { messages } = await approval(new CairnSaver()).invoke(new Command({ resume: "yes" }), config);
  console.log(JSON.stringify(messages.map(({ content }) => content)));
}

// An approval inbox. Each command is a process of its own, and they share nothing but Cairn.
//
//   export CAIRN_TOKEN=...
//   node examples/approval-inbox.mjs ask ann 120      starts a refund, which stops for approval
//   node examples/approval-inbox.mjs list             shows what waits or has failed
//   node examples/approval-inbox.mjs answer THREAD yes
import { Annotation, Command, END, interrupt, START, StateGraph } from "@langchain/langgraph";
import { CairnSaver } from "cairn-checkpoints/langgraph";

const saver = new CairnSaver({ labels: ["user_id"] });
const graph = new StateGraph(Annotation.Root({ amount: Annotation(), approved: Annotation() }))
  .addNode("approve", ({ amount }) => ({ approved: interrupt(`Refund ${amount} euros?`) === "yes" }))
  .addNode("refund", ({ amount }) => console.log(`refunded ${amount} euros`))
  .addEdge(START, "approve")
  .addConditionalEdges("approve", ({ approved }) => (approved ? "refund" : END))
  .compile({ checkpointer: saver });

const commands = {
  async ask(user_id, amount) {
    const thread_id = `refund-${crypto.randomUUID().slice(0, 8)}`;
    await graph.invoke({ amount: Number(amount) }, { configurable: { thread_id, user_id } });
    console.log(thread_id);
  },

  async list() {
    const inbox = saver.cairn.sessions.list({ status: ["waiting", "failed"], prefix: "refund-", order: "asc" });
    for await (const { id, status, labels } of inbox) {
      const { tasks } = await graph.getState({ configurable: { thread_id: id } });
      const reasons = tasks.map(({ error, interrupts }) => error?.message ?? interrupts[0]?.value);
      console.log(id, status, labels.user_id, reasons.join(" "));
    }
  },

  async answer(thread_id, answer) {
    const { approved } = await graph.invoke(new Command({ resume: answer }), { configurable: { thread_id } });
    console.log(approved ? "approved" : "rejected");
  },
};

const [name = "list", ...args] = process.argv.slice(2);
if (!Object.hasOwn(commands, name)) throw new Error(`The commands are ${Object.keys(commands).join(", ")}`);
await commands[name](...args);

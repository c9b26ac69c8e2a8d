// Runs the code that docs/adapters.md shows. test/agents/recipe.test.ts runs the Claude Agent SDK's, which starts an agent.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { useOwners } from "./helpers.js";
import { programOf, RECIPES } from "./recipes.js";

const { connect } = useOwners();

async function run(program: string) {
  const { url, token } = await connect();
  const env = { CAIRN_URL: url, CAIRN_TOKEN: token, OPENAI_AGENTS_DISABLE_TRACING: "1" };
  await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", program], { env });
}

test("every section that has a recipe has a test", () => {
  const sections = [...RECIPES].filter(([, recipes]) => recipes.length > 0).map(([section]) => section);
  expect(sections).toEqual(["LangGraph", "Claude Agent SDK", "OpenAI Agents"]);
});

test("the LangGraph recipes work", async () => {
  const setUp = `
import * as langgraph from "@langchain/langgraph";
const { Annotation, START, StateGraph } = langgraph;
const booked = [];
const builder = new StateGraph(Annotation.Root({ plan: Annotation(), needsApproval: Annotation() }))
  .addNode("think", () => ({ plan: { city: "Paris" } }))
  .addNode("book", ({ plan, needsApproval }) => {
    if (!needsApproval || langgraph.interrupt(plan.city) === "yes") booked.push(plan.city);
  })
  .addEdge(START, "think")
  .addEdge("think", "book");
const input = { needsApproval: false };
const askSomeone = ([{ value }]) => (value === "Paris" ? "yes" : "no");`;
  await run(
    programOf("LangGraph", setUp, [
      { has: "new CairnSaver();", after: 'assert.deepEqual(booked, ["Paris"]);' },
      {
        has: "askSomeone",
        before:
          'booked.length = 0; await graph.invoke({ needsApproval: true }, { configurable: { thread_id: "asks" } });',
        after: 'assert.deepEqual(booked, ["Paris"]);',
      },
      { has: "saver.fork", before: "booked.length = 0;", after: 'assert.deepEqual(booked, ["Rome", "Oslo"]);' },
      {
        has: "sessions.erase",
        after: `assert.deepEqual([threads.map(({ id }) => id), preview.ids, erased.ids], Array(3).fill(["run-43"]));
          assert.equal(await saver.getTuple({ configurable: { thread_id: "run-43" } }), undefined);`,
      },
    ]),
  );
});

test("the OpenAI Agents recipes work", async () => {
  const setUp = `
import { Agent, tool } from "@openai/agents";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents-core/testing";
import { z } from "zod";
const refunded = [];
const parameters = z.object({ order: z.number() });
const refund = tool({ name: "refund", description: "", parameters, needsApproval: true, execute: ({ order }) => refunded.push(order) });
const model = new ScriptedModel([[functionCall("refund", { order: 7 }, { callId: "call" })], [assistantMessage("Done.")]]);
const agent = new Agent({ name: "Support", model, tools: [refund] });`;
  const program = programOf("OpenAI Agents", setUp, [
    { has: "new CairnSession", after: "assert.deepEqual(refunded, []);" },
    { has: "saveRunState", after: "assert.deepEqual([refunded, await session.loadRunState()], [[7], undefined]);" },
  ]);
  // That package is its core with OpenAI's models added.
  await run(program.replaceAll('"@openai/agents"', '"@openai/agents-core"'));
});

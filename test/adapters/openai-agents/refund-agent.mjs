// One process of a run that stops for approval. It prints what it did as JSON.
import { Agent, Runner, RunState, tool } from "@openai/agents-core";
import { assistantMessage, functionCall, ScriptedModel } from "@openai/agents-core/testing";
import { CairnSession } from "cairn-checkpoints/openai-agents";
import { z } from "zod";

const session = new CairnSession();
const waiting = await session.loadRunState();
const refunded = [];
const refund = tool({
  name: "refund",
  description: "Refunds an order.",
  parameters: z.object({ order: z.number() }),
  needsApproval: true,
  execute: ({ order }) => `refund ${refunded.push(order)} made`,
});
const answer = waiting ? assistantMessage("Refunded.") : functionCall("refund", { order: 7 }, { callId: "call" });
const agent = new Agent({ name: "Support", model: new ScriptedModel([[answer]]), tools: [refund] });

const state = waiting && (await RunState.fromString(agent, waiting));
if (state) for (const call of state.getInterruptions()) state.approve(call);
const result = await new Runner({ tracingDisabled: true }).run(agent, state ?? "Refund order 7", { session });
const interrupted = result.interruptions.length > 0;
await session.saveRunState(interrupted ? result.state : null);
console.log(JSON.stringify({ refunded, output: interrupted ? null : result.finalOutput }));

// Runs one turn with the OpenAI Agents runner, and prints its answer. Arguments: PROMPT
import { Agent, run, tool } from "@openai/agents";
import { CairnSession } from "../../../dist/sdk/openai-agents.js";

const lookUp = tool({
  name: "look_up",
  description: "Finds an order.",
  parameters: { type: "object", properties: {}, required: [], additionalProperties: false },
  execute: () => "Order 7 costs 12 euros.",
});
const agent = new Agent({ name: "Shop", model: "scripted", tools: [lookUp] });
console.log((await run(agent, process.argv[2], { session: new CairnSession() })).finalOutput);

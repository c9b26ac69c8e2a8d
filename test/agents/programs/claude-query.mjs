// Runs one turn with the Claude Agent SDK, and prints the conversation's id. Arguments: PROMPT [ID TO RESUME]
import { query } from "@anthropic-ai/claude-agent-sdk";
import { CairnSessionStore } from "../../../dist/sdk/claude.js";

const [prompt, resume] = process.argv.slice(2);
const options = { sessionStore: new CairnSessionStore(), resume, allowedTools: ["Bash", "Agent"] };
for await (const message of query({ prompt, options })) {
  if (message.subtype === "mirror_error" || message.is_error) throw new Error(JSON.stringify(message));
  if (message.type === "result") console.log(message.session_id);
}

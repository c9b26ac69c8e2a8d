import type { Agent } from "../agents/core/agent.js";
import { addExamples, type Definition } from "./shared/definition.js";
import { agentOption } from "./shared/hook-options.js";
import { sessionOption } from "./shared/options.js";

export const mcp: Definition = (command) => {
  command
    .description("Serve MCP on standard input and output, so that an agent can checkpoint its work in this folder.")
    .addOption(sessionOption())
    .addOption(agentOption("use only this agent's conversations"))
    .action(async ({ agent }: { agent?: Agent }) => {
      const { serveMcp } = await import("./mcp/server.js");
      const { url, session } = command.optsWithGlobals();
      await serveMcp({ url, session }, agent);
    });
  addExamples(command, ["cairn init claude --mcp", "cairn mcp --session run-42"]);
};

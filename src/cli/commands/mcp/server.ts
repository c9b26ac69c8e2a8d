import { once } from "node:events";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import manifest from "../../../../package.json" with { type: "json" };
import { ActionContext, type Selection } from "../../actions/context.js";
import { findWork } from "../../actions/work.js";
import type { Agent } from "../../agents/core/agent.js";
import { MCP_NAME } from "../../agents/core/mcp-settings.js";
import { failureOf } from "../../base/errors.js";
import { safeLine, truncate } from "../../base/text.js";
import { PAGE_CHARACTERS } from "./pages.js";
import { TOOLS, type Tool } from "./tools.js";

const INSTRUCTIONS =
  "Cairn keeps checkpoints of the files in this project. Create one before a risky change, and restore it if the change goes wrong.";

/** Answers until the client closes standard input, and then finishes the calls that are under way. */
export async function serveMcp(selection: Selection, agent: Agent | undefined): Promise<void> {
  const server = new McpServer({ name: MCP_NAME, version: manifest.version }, { instructions: INSTRUCTIONS });
  // Calls run one at a time, so that no checkpoint is taken of a folder that is half restored.
  let lastCall: Promise<unknown> = Promise.resolve();
  for (const [name, tool] of Object.entries(TOOLS)) {
    const { title, description, input, hints } = tool;
    const annotations = { ...hints, openWorldHint: false };
    server.registerTool(name, { title, description, inputSchema: input, annotations }, (args) => {
      const call = lastCall.then(() => callTool(tool, args, selection, agent));
      lastCall = call;
      return call;
    });
  }
  const closed = once(process.stdin, "end");
  await server.connect(new StdioServerTransport());
  await closed;
  await lastCall;
}

async function callTool(
  tool: Tool,
  args: Record<string, unknown>,
  selection: Selection,
  agent?: Agent,
): Promise<CallToolResult> {
  const notes: string[] = [];
  const context = new ActionContext(selection, {
    note: (message) => void notes.push(message),
    warn: (message) => void notes.push(`warning: ${message}`),
    progress: () => () => {},
  });
  const answer = (lines: string[]): CallToolResult["content"] => {
    const remarks = truncate(notes.map(safeLine).join("\n"), PAGE_CHARACTERS / 4);
    return [{ type: "text", text: [...lines.map(safeLine), remarks].join("\n").trimEnd() }];
  };
  try {
    return { content: answer(await tool.run(await findWork(context, agent), args)) };
  } catch (error) {
    const { message, hint = "" } = failureOf(error);
    return { isError: true, content: answer([truncate(message, PAGE_CHARACTERS), hint]) };
  }
}

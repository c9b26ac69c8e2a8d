import type { ToolCall } from "../model/protocol.js";
import type { Model, Step } from "../model/server.js";
import type { Sandbox } from "../sandbox.js";

/** What the scenario needs to know about one coding agent. Commands are lines for a shell. */
export interface Driver {
  /** The agent's name for `cairn init`, which is also the command that starts it. */
  name: string;
  /** The path of its program, under test/agents/node_modules. */
  program: string;
  /**
   * Points the agent at the scripted model with a dummy key, and turns its telemetry and updates off. It may write
   * settings into `home`, and returns the environment variables to add.
   */
  configure(place: { home: string; project: string; modelUrl: string }): Record<string, string>;

  /** The command that runs one turn of a new conversation, and exits. `prompt` is quoted already. */
  first(prompt: string): string;
  /** The same, for the next turn of this folder's last conversation. */
  next(prompt: string): string;
  /** The same, made from the line that `cairn resume` printed. */
  resumed(line: string, prompt: string): string;

  /** The model's call that runs a shell command. */
  shell(command: string): ToolCall;
  /** The model's call that creates a file with the agent's own editing tool. `path` is absolute. */
  write(path: string, content: string): ToolCall;
  /** The model's call of one of the tools of `cairn mcp`. */
  mcp(tool: string, input: object): ToolCall;
  /** The model's steps that give `prompt` to a subagent, and wait for its answer. */
  subagent(prompt: string): Step[];
  /** The subagent's last step, if that is not plain text. */
  subagentReply?(text: string): Step;
  /** Runs the next turn with `prompt`, and has the agent compact the conversation before it. */
  compactAndRun(sandbox: Sandbox, prompt: string, model: Model): Promise<unknown>;
  /** The last reply of the turn before that reports this many input tokens, if that is what makes the agent compact. */
  tokensThatCompact?: number;
  /** Set if the agent has no event for a compaction that it starts by itself. */
  compactsUnannounced?: boolean;
  /** Set if the agent has neither an event nor a record for a turn that ends in an error. */
  failsUnannounced?: boolean;
  /** The command that runs the slash command with these arguments, as the next turn. */
  slashCommand(args: string): string;
  /** Finds, in a tool result that the agent has cut short, the path of the file with all of it. Absent if it keeps none. */
  longResultPath?: RegExp;
}

import { text } from "node:stream/consumers";
import { Argument, type Command } from "commander";
import type { HookOptions } from "../agents/claude/conversation.js";
import { type HookEvent, parseEvent } from "../agents/claude/events.js";
import { type Definition, examples } from "../frame/command.js";
import { failureOf } from "../frame/errors.js";
import { parseSize, repeatable } from "../frame/options.js";
import { clip, safeJson, safeLine } from "../frame/text.js";

/** What these print enters the model's context. */
const SILENT_EVENTS = ["SessionStart", "UserPromptSubmit"];

export const agentArgument = (): Argument => new Argument("<agent>", "the agent").choices(["claude"]);

/** The flags that `init` passes on to the hooks. */
export function addHookOptions(command: Command): Command {
  return command
    .option("--redact", "replace secrets of known formats in the transcript")
    .option(
      "-w, --workspace <[name=]dir>",
      "save this folder; repeatable (default: the project's repository)",
      repeatable,
    )
    .option("--no-workspace", "save only the conversation")
    .option("--max-file-size <size>", "leave out larger files (default: CAIRN_MAX_FILE_SIZE, else 100MiB)", parseSize)
    .option(
      "--allow-secret <pattern>",
      "take files that match although they look like secrets; repeatable",
      repeatable,
    );
}

export const hook: Definition = (command) => {
  addHookOptions(command.addArgument(agentArgument()))
    .description("What the hooks of `cairn init` run. It reads the event from standard input, and always exits with 0.")
    .action(async (_agent: string, options: HookOptions) => {
      let event: HookEvent | undefined;
      let remarks: string[] = [];
      try {
        event = parseEvent(process.stdin.isTTY ? "" : await text(process.stdin));
        // Most tool calls ask for nothing, and end here without loading the rest.
        if (!event) return;
        const { runHook } = await import("../agents/claude/hook.js");
        remarks = await runHook(event, options, command.optsWithGlobals().url);
      } catch (error) {
        remarks = [`No checkpoint was saved. ${failureOf(error).message}`];
      }
      if (remarks.length > 0) {
        const message = safeLine(`Cairn: ${remarks.map((remark) => clip(remark, 400)).join(" ")}`);
        await write(process.stderr, message);
        if (event && !SILENT_EVENTS.includes(event.name))
          await write(process.stdout, safeJson({ systemMessage: message }));
      }
      // A request that is still under way must not keep the agent waiting. Its entry stays in the queue.
      process.exit(0);
    });
  examples(command, [
    `echo '{"hook_event_name":"Stop","session_id":"ID","transcript_path":"ID.jsonl"}' | cairn hook claude`,
  ]);
};

const write = (stream: NodeJS.WriteStream, line: string): Promise<unknown> =>
  new Promise((resolve) => stream.write(`${line}\n`, resolve));

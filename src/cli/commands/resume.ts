import { type ResumeOptions, resumeConversation } from "../actions/resume.js";
import { describeCheckpoint } from "../base/refs.js";
import type { Context } from "./shared/context.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { agentOption, atMessageOption } from "./shared/hook-options.js";
import { dryRunOption, REF_HELP, sessionOption } from "./shared/options.js";
import { checkAllIsBack, describeRestoreResult, forceOption, outcome, restoreJson } from "./shared/restore.js";
import { addRuleOptions } from "./shared/rule-options.js";
import { remoteOption, workspaceOption } from "./shared/workspace-options.js";

const MOST_BRANCHES_NAMED = 5;

export const resume: Definition = (command) => {
  command
    .description(
      "Bring back a coding agent's conversation with its files, take over its session, and print how to go on.",
    )
    .argument("[ref]", REF_HELP, "latest")
    .addOption(sessionOption())
    .addOption(workspaceOption("restore a volume here; repeatable (default: this folder, if it is empty or related)"))
    .addOption(forceOption())
    .addOption(remoteOption())
    .addOption(atMessageOption())
    .addOption(agentOption())
    .option("--conversation-only", "leave the files as they are")
    .option("--keep-head", "only look: leave the session to the sandbox that has it");
  addRuleOptions(command).addOption(dryRunOption()).action(withContext(run));
  addExamples(command, [
    "cairn resume --session run-42 --workspace ./app",
    "cairn resume turn-12 --session run-42 --workspace ./app",
    "cairn resume --at-message 7 --session run-42 --workspace ./app",
    "cairn resume --session vm0-run --workspace code=./code --remote code=https://example.com/code.git",
  ]);
};

async function run(context: Context, options: ResumeOptions, ref: string): Promise<void> {
  const { dryRun = false } = options;
  const { checkpoint, restored, transcript, command, newer } = await resumeConversation(context, ref, options);
  for (const tip of newer.slice(0, MOST_BRANCHES_NAMED))
    context.out.note(
      `Newer work is on another branch: ${describeCheckpoint(tip)}. For it, run: cairn resume ${tip.id}`,
    );
  if (newer.length > MOST_BRANCHES_NAMED) context.out.note("`cairn log` shows the other branches with newer work.");
  context.out.result(
    { ...restoreJson(checkpoint, restored), transcript, command, newer: newer.map(({ id }) => id), dryRun },
    () => [
      `${outcome(restored, dryRun, "resume", "Resumed")} ${describeCheckpoint(checkpoint)}`,
      ...describeRestoreResult(restored, dryRun),
      `transcript: ${transcript}`,
      "",
      command,
    ],
  );
  checkAllIsBack(restored, dryRun);
}

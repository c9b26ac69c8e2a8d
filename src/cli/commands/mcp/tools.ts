import { z } from "zod";
import { LIMITS } from "../../../protocol/limits.js";
import { diffCheckpoints } from "../../actions/diff.js";
import { forkCheckpoint } from "../../actions/fork.js";
import type { Work } from "../../actions/work.js";
import { describeCheckpoint } from "../../base/refs.js";
import { table, truncate } from "../../base/text.js";
import { describeFully } from "../shared/describe-checkpoint.js";
import { describeComparison } from "../shared/describe-comparison.js";
import { checkAllIsBack, describeRestoreResult, outcome } from "../shared/restore.js";
import { pageOf } from "./pages.js";

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  title: string;
  description: string;
  input: Input;
  hints: { readOnlyHint: boolean; destructiveHint: boolean };
  /** Gives the lines of the answer. */
  run(work: Work, args: z.output<Input>): Promise<string[]>;
}

const tool = <Input extends z.ZodObject>(definition: Tool<Input>): Tool => definition as unknown as Tool;

const READS = { readOnlyHint: true, destructiveHint: false };
const ADDS = { readOnlyHint: false, destructiveHint: false };
const LISTED = 20;

const Ref = z.string().min(1).describe("A checkpoint's name, number or id, or `latest`.");
const Page = z.int().min(1).default(1).describe("Which page of a long answer to give.");

export const TOOLS: Record<string, Tool> = {
  create_checkpoint: tool({
    title: "Create a checkpoint",
    description: "Save the project's files and git state now, with the conversation, so that they can be restored.",
    input: z.strictObject({
      name: z.string().min(1).max(LIMITS.nameCharacters).describe("A short name, such as `before-refactor`."),
      reason: z.string().max(2000).optional().describe("Why this state is worth keeping."),
    }),
    hints: ADDS,
    run: async (work, { name, reason }) => [`Saved ${describeCheckpoint(await work.save(name, reason))}`],
  }),

  list_checkpoints: tool({
    title: "List checkpoints",
    description: `List checkpoints, newest first, ${LISTED} at a time.`,
    input: z.strictObject({
      before: z.int().min(1).optional().describe("List only those with a lower number."),
      all: z.boolean().default(false).describe("Include the unnamed ones that are saved after each tool call."),
    }),
    hints: READS,
    async run(work, { before, all }) {
      const found = await work.list({ before, all, limit: LISTED + 1 });
      const items = found.slice(0, LISTED);
      if (items.length === 0) return ["There are no checkpoints."];
      const rows = items.map(({ sequence, name, createdAt, notes }) =>
        [`${sequence}`, name ?? "-", createdAt, notes ?? ""].map((cell) => truncate(cell, 120)),
      );
      const more = found.length > LISTED ? [`For older ones, call again with before: ${items.at(-1)?.sequence}`] : [];
      return [...table([["#", "NAME", "CREATED", "REASON"], ...rows]), ...more];
    },
  }),

  show_checkpoint: tool({
    title: "Show a checkpoint",
    description: "Show a checkpoint's reason, time, changed files, parts and git commit.",
    input: z.strictObject({ ref: Ref, page: Page }),
    hints: READS,
    async run({ context }, { ref, page }) {
      const checkpoint = await context.resolve(ref);
      return pageOf(describeFully(checkpoint), page, (next) => `Call again with ref: ${checkpoint.id}, page: ${next}`);
    },
  }),

  diff_checkpoints: tool({
    title: "Compare two checkpoints",
    description: "Show how the files changed from one checkpoint to another.",
    input: z.strictObject({
      from: Ref,
      to: Ref.default("latest"),
      summary: z.boolean().default(false).describe("Only name the files that differ."),
      page: Page,
    }),
    hints: READS,
    async run({ context }, { from, to, summary, page }) {
      const { before, after, comparison } = await diffCheckpoints(context, from, to, { summary, limit: 0 });
      const lines = [
        `From ${describeCheckpoint(before)} to ${describeCheckpoint(after)}`,
        // The model has the conversation already, so parts are only named.
        ...describeComparison({ ...comparison, fields: [], volumes: [], truncated: false }),
        ...(comparison.workspaces.some(({ files }) => files.length > 0) ? [] : ["No file differs."]),
      ];
      // The ids are given, because `latest` moves with every tool call.
      return pageOf(lines, page, (next) => `Call again with from: ${before.id}, to: ${after.id}, page: ${next}`);
    },
  }),

  restore_checkpoint: tool({
    title: "Restore a checkpoint's files",
    description:
      "Replace the project's files and git state with a checkpoint's. Files that it lacks are deleted. What is there now is first saved as a safety checkpoint. The conversation does not change, so read a file again before you edit it.",
    input: z.strictObject({
      ref: Ref,
      dry_run: z.boolean().default(false).describe("Only say what would change."),
    }),
    hints: { readOnlyHint: false, destructiveHint: true },
    async run(work, { ref, dry_run: dryRun }) {
      const { target, result } = await work.restore(ref, dryRun);
      const { safety } = result;
      // As a note, this is also in the answer if the restore turns out incomplete.
      if (safety) work.context.reporter.note(`To take this back, restore the safety checkpoint ${safety.id}.`);
      const lines = [
        `${outcome(result, dryRun, "restore", "Restored")} ${describeCheckpoint(target)}`,
        ...describeRestoreResult({ ...result, safety: undefined }, dryRun),
      ];
      checkAllIsBack(result, dryRun);
      return pageOf(lines, 1, () => "The rest is left out.");
    },
  }),

  fork_checkpoint: tool({
    title: "Fork a checkpoint",
    description: "Start a new session from a checkpoint, to try another approach elsewhere. Nothing here changes.",
    input: z.strictObject({
      ref: Ref,
      session: z.string().min(1).max(LIMITS.nameCharacters).optional().describe("The new session's name."),
    }),
    hints: ADDS,
    async run({ context }, { ref, session }) {
      const { source, checkpoint } = await forkCheckpoint(context, ref, session, {});
      const verb = checkpoint.metadata.agentSessionId ? "resume" : "restore";
      return [
        `Forked ${describeCheckpoint(source)} into session ${checkpoint.session}, as ${checkpoint.id}`,
        `To go on from it in another folder: cairn ${verb} ${checkpoint.id} --workspace DIR`,
      ];
    },
  }),
};

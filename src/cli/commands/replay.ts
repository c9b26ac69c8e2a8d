import { createInterface } from "node:readline/promises";
import type { Checkpoint } from "../../client/index.js";
import { type CompareOptions, type Comparison, compare } from "../actions/diff.js";
import { branchOf, readTurnText, type TurnText } from "../actions/replay.js";
import { describeCheckpoint } from "../base/refs.js";
import { formatBytes, formatTime } from "../base/text.js";
import type { Context } from "./shared/context.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { describeComparison } from "./shared/describe-comparison.js";
import { REF_HELP, repeatable, sessionOption } from "./shared/options.js";

interface Options extends CompareOptions {
  from?: string;
  step?: boolean;
}

interface ReplayStep {
  checkpoint: Checkpoint;
  /** The prompt and reply of a checkpoint that a hook saved. */
  said?: TurnText;
  /** The changes since the previous checkpoint. Null for the first. */
  diff: Comparison | null;
}

export const replay: Definition = (command) => {
  command
    .description("Walk along a branch, oldest first, and show what each checkpoint added. It changes nothing.")
    .argument("[ref]", `where to end: ${REF_HELP}`, "latest")
    .addOption(sessionOption())
    .option("--from <ref>", "where to start (default: the branch's first checkpoint)")
    .option("--part <name>", "give detail for only this part; repeatable", repeatable)
    .option("--summary", "only name the parts and files that changed")
    .option("--step", "wait for Enter after each checkpoint")
    .action(withContext(run));
  addExamples(command, ["cairn replay --session run-42 --summary", "cairn replay turn-12 --from turn-9 --step"]);
};

async function run(context: Context, options: Options, ref: string): Promise<void> {
  const { out } = context;
  const cairn = await context.client();
  const branch = await branchOf(
    cairn,
    await context.resolve(ref),
    options.from === undefined ? undefined : await context.resolve(options.from),
  );
  const input = options.step && !out.json ? createInterface({ input: process.stdin }) : undefined;
  const presses = input?.[Symbol.asyncIterator]();
  const steps: ReplayStep[] = [];
  try {
    for (const [index, checkpoint] of branch.entries()) {
      const before = branch[index - 1];
      if (before && presses) {
        out.note(`Press Enter for ${index + 1} of ${branch.length}.`);
        if ((await presses.next()).done) return;
      }
      const said = await readTurnText(cairn, checkpoint);
      // When the prompt and reply are printed, the changes inside the parts are not, so the server is not asked for
      // them.
      const wanted = said && !options.part && !out.json ? { ...options, limit: 0 } : options;
      const step = { checkpoint, said, diff: before ? await compare(cairn, before, checkpoint, wanted) : null };
      if (out.json) steps.push(step);
      else out.lines(describeStep(step, options));
    }
    out.result(steps, () => []);
  } finally {
    input?.close();
  }
}

function describeStep({ checkpoint, said, diff }: ReplayStep, { part }: Options): string[] {
  const quoted = (who: string, text: string): string[] =>
    text ? text.split("\n").map((line) => `${who} ${line}`) : [];
  // The prompt and reply describe a turn better than raw transcript entries and token counts, so those are left out.
  const shown = diff && said && !part ? { ...diff, fields: [], parts: [], truncated: false } : diff;
  const contents = Object.entries(checkpoint.parts).map(([name, { size }]) => `part ${name}: ${formatBytes(size)}`);
  return [
    `== ${describeCheckpoint(checkpoint)}, ${formatTime(checkpoint.createdAt)}`,
    ...(said ? [...quoted("user  >", said.prompt), ...quoted("agent >", said.reply)] : []),
    ...(shown ? describeComparison(shown) : contents),
    "",
  ];
}

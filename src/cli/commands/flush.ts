import { Option } from "commander";
import { discardQueue, flushMachine, unsentEntries } from "../actions/flush.js";
import { countCheckpoints } from "../actions/flush-conversations.js";
import type { FlushOptions } from "../actions/flush-report.js";
import { sendInBackground } from "../actions/hook-send.js";
import { type Entry, Queue } from "../agents/queue/queue.js";
import { connection } from "../base/config.js";
import { CliError } from "../base/errors.js";
import { describeCheckpoint } from "../base/refs.js";
import type { Context } from "./shared/context.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { dryRunOption, parseDuration } from "./shared/options.js";
import { addRuleOptions } from "./shared/rule-options.js";

const MOST_LISTED = 50;

interface Options extends FlushOptions {
  discard?: boolean;
  /** Set by a hook, to the id of its conversation. */
  inBackground?: string;
}

export const flush: Definition = (command) => {
  command
    .description("Save what is here now, and read it back. It exits with 0 only if the sandbox can be deleted.")
    .option("--wait <duration>", "how long to wait for another process that is sending", parseDuration, 300)
    .option("--this-token", "look only at what was saved or queued with the present token");
  addRuleOptions(command)
    .option("--discard", "delete what is queued or set aside for this server, unsent")
    .addOption(new Option("--in-background <conversation>").hideHelp())
    .addOption(dryRunOption())
    .action(
      withContext(async (context, options: Options) => {
        if (options.inBackground === undefined) return (options.discard ? discard : run)(context, options);
        const server = await connection(context.selection.url);
        await sendInBackground(server, new Queue(server.url), options.inBackground);
      }),
    );
  addExamples(command, ["cairn flush && destroy-sandbox", "cairn flush --dry-run", "cairn flush --discard --dry-run"]);
};

async function run(context: Context, options: Options): Promise<void> {
  const report = await flushMachine(context, options);
  const [lost, withheld, verified] = [[...report.lost], [...report.withheld], [...report.verified]];
  const trusted = [...report.trusted];
  const entries = options.dryRun ? (await Promise.all(Queue.all().map(unsentEntries))).flat() : [];
  const sent = report.sent.map(({ checkpoint }) => checkpoint);
  context.out.result({ sent, queued: summarise(entries), verified, withheld, trusted, lost }, () => [
    ...(options.dryRun ? describeEntries("Would send", entries) : []),
    ...report.sent.map(
      ({ checkpoint, onSideBranch }) =>
        `Sent ${describeCheckpoint(checkpoint)}${onSideBranch ? " to a side branch" : ""}`,
    ),
    ...(withheld.length > 0 ? ["Left out on purpose:", ...listed(withheld)] : []),
    ...(trusted.length > 0 ? ["Taken on trust:", ...listed(trusted)] : []),
    ...(lost.length > 0 ? [] : [`The server has everything${withheld.length + trusted.length > 0 ? " else" : ""}.`]),
  ]);
  if (lost.length === 0) return;
  const hint = "Save, move or ignore what is named. `cairn flush --discard` gives up what is queued or set aside.";
  throw new CliError("FAILED", ["It is not safe to delete the sandbox:", ...listed(lost)].join("\n"), hint);
}

async function discard(context: Context, { dryRun }: Options): Promise<void> {
  const entries = await discardQueue(context, dryRun);
  context.out.result({ queued: summarise(entries), discarded: !dryRun }, () =>
    describeEntries(dryRun ? "Would discard" : "Discarded", entries),
  );
}

function listed(lines: string[]): string[] {
  const more = lines.length > MOST_LISTED ? [`${lines.length - MOST_LISTED} more; --json lists them all`] : [];
  return [...lines.slice(0, MOST_LISTED), ...more].map((line) => `  ${line}`);
}

function summarise(entries: Entry[]): { name: unknown; session: string | null; conversation: string }[] {
  return entries.flatMap(({ snapshot, session, conversation, queuedAt }) =>
    snapshot ? [{ name: snapshot.fields.name, session: session ?? null, conversation, queuedAt }] : [],
  );
}

function describeEntries(verb: string, entries: Entry[]): string[] {
  return [
    `${verb} ${countCheckpoints(entries)}.`,
    ...summarise(entries).map(({ name, session, conversation }) => `  ${name} of ${session ?? conversation}`),
  ];
}

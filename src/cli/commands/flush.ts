import { countCheckpoints, type FlushOptions, flushQueue, listOrDiscardQueue } from "../actions/flush.js";

import { EXIT } from "../base/errors.js";
import { describeCheckpoint } from "../base/refs.js";
import type { Context } from "./shared/context.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { dryRunOption, parseDuration } from "./shared/options.js";

interface Options extends FlushOptions {
  discard?: boolean;
  dryRun?: boolean;
}

export const flush: Definition = (command) => {
  command
    .description("Send what the hooks have queued on this machine. It exits with 0 only if the server has all of it.")
    .option("--wait <duration>", "how long to wait for another process that is sending", parseDuration, 300)
    .option("--this-token", "send only the sessions that were queued with the present token")
    .option("--discard", "delete what is queued for this server, unsent")
    .addOption(dryRunOption())
    .action(
      withContext((context, options: Options) =>
        (options.discard || options.dryRun ? listOrDiscard : send)(context, options),
      ),
    );
  addExamples(command, ["cairn flush && destroy-sandbox", "cairn flush --dry-run", "cairn flush --discard --dry-run"]);
};

async function send(context: Context, options: Options): Promise<void> {
  const sent = await flushQueue(context, options);
  context.out.result({ sent: sent.map(({ checkpoint }) => checkpoint) }, () => [
    ...sent.map(
      ({ checkpoint, onSideBranch }) =>
        `Sent ${describeCheckpoint(checkpoint)}${onSideBranch ? " to a side branch" : ""}`,
    ),
    "The server has everything.",
  ]);
}

async function listOrDiscard(context: Context, { discard, dryRun }: Options): Promise<void> {
  const { entries, gaps } = await listOrDiscardQueue(context, { discard, dryRun });
  const queued = entries.flatMap(({ snapshot, session, conversation, queuedAt }) =>
    snapshot ? [{ name: snapshot.fields.name, session: session ?? null, conversation, queuedAt }] : [],
  );
  const verb = dryRun ? `Would ${discard ? "discard" : "send"}` : "Discarded";
  context.out.result({ queued, gaps, discarded: !dryRun }, () => [
    `${verb} ${countCheckpoints(entries)}.`,
    ...queued.map(({ name, session, conversation }) => `  ${name} of ${session ?? conversation}`),
    ...gaps.map((gap) => `Incomplete: ${gap}`),
  ]);
  // A dry run fails if anything is unsent, because scripts take exit code 0 to mean that the sandbox can be deleted.
  if (!discard && entries.length + gaps.length > 0) process.exitCode = EXIT.failed;
}

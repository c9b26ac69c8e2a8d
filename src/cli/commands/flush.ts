import { forgetCaptured, withConversation } from "../agents/claude/record.js";
import type { Delivery } from "../agents/queue/deliver.js";
import { type Entry, Queue } from "../agents/queue/queue.js";
import { credentialOf, sendQueue } from "../agents/queue/send.js";
import { action, type Definition, examples } from "../frame/command.js";
import { connection, serverUrl } from "../frame/config.js";
import type { Context } from "../frame/context.js";
import { CliError, EXIT, failureOf } from "../frame/errors.js";
import { checkStateFolder } from "../frame/files.js";
import { dryRunOption, parseDuration } from "../frame/options.js";
import { describeCheckpoint } from "../frame/refs.js";
import { plural } from "../frame/text.js";

interface Options {
  thisToken?: boolean;
  wait: number;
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
      action((context, options: Options) => (options.discard || options.dryRun ? inspect : send)(context, options)),
    );
  examples(command, ["cairn flush && destroy-sandbox", "cairn flush --dry-run", "cairn flush --discard --dry-run"]);
};

const countCheckpoints = (entries: Entry[]): string =>
  plural(entries.filter(({ snapshot }) => snapshot).length, "checkpoint");

/** Why conversations' last checkpoints are incomplete. It waits for hooks that are still capturing. */
async function gapsOf(queue: Queue): Promise<string[]> {
  const gaps: string[] = [];
  for (const folder of queue.conversations()) {
    const read = async (): Promise<string[] | undefined> =>
      (await folder.read<string[]>("missed")) ?? folder.read<string[]>("gap");
    if (await read()) gaps.push(...((await withConversation(folder, read)) ?? []));
  }
  return gaps;
}

async function send(context: Context, { wait, thisToken }: Options): Promise<void> {
  const url = await serverUrl(context.options.url);
  const gaps = (await Promise.all(Queue.all().map(gapsOf))).flat();
  const queue = new Queue(url);
  let deliveries: Delivery[] = [];
  if ((await queue.entries()).length > 0) {
    const credential = credentialOf(await connection(url));
    const wanted = (entry: Entry): boolean => !thisToken || entry.credential === credential;
    const report = await sendQueue(await context.client(), queue, { credential, waitMs: wait * 1000, wanted });
    deliveries = report.deliveries;
    const [failure] = report.failures;
    if (failure) {
      const { code, message, hint } = failureOf(failure.error);
      const left = `${countCheckpoints(await queue.entries())} still queued`;
      throw new CliError(code, `Session ${failure.session}: ${message} (${left})`, hint, failure.error);
    }
  }
  for (const other of Queue.all()) {
    const left = await other.entries();
    if (left.length === 0) continue;
    const hint = `Run \`cairn flush --url ${other.url}\` with its token.`;
    throw new CliError("FAILED", `${countCheckpoints(left)} still queued for ${other.url}`, hint);
  }
  await checkStateFolder();
  if (gaps.length > 0) {
    const hint = "Mend the cause and run `cairn checkpoint create`, or accept the loss with `cairn flush --discard`.";
    throw new CliError("FAILED", `The last checkpoint is incomplete. ${gaps.join("; ")}`, hint);
  }
  context.out.result({ sent: deliveries.map(({ checkpoint }) => checkpoint) }, () => [
    ...deliveries.map(
      ({ checkpoint, aside }) => `Sent ${describeCheckpoint(checkpoint)}${aside ? " to a side branch" : ""}`,
    ),
    "The server has everything.",
  ]);
}

async function inspect(context: Context, { discard, dryRun }: Options): Promise<void> {
  const queue = new Queue(await serverUrl(context.options.url));
  // A discard is for one server. A dry run of sending must see all that would make `flush` fail.
  const queues = discard ? [queue] : Queue.all();
  const gaps = (await Promise.all(queues.map(gapsOf))).flat();
  const entries = (await Promise.all(queues.map((one) => one.entries()))).flat();
  if (!dryRun) {
    for (const entry of entries) queue.remove(entry);
    // What they remember as captured is now in no checkpoint.
    for (const folder of queue.conversations()) await forgetCaptured(folder);
  }
  if (!discard) await checkStateFolder();
  const queued = entries.flatMap(({ snapshot, session, conversation, queuedAt }) =>
    snapshot ? [{ name: snapshot.fields.name, session: session ?? null, conversation, queuedAt }] : [],
  );
  const verb = dryRun ? `Would ${discard ? "discard" : "send"}` : "Discarded";
  context.out.result({ queued, gaps, discarded: !dryRun }, () => [
    `${verb} ${countCheckpoints(entries)}.`,
    ...queued.map(({ name, session, conversation }) => `  ${name} of ${session ?? conversation}`),
    ...gaps.map((gap) => `Incomplete: ${gap}`),
  ]);
  // Whoever takes 0 to mean that the sandbox can go must not be misled by a dry run.
  if (!discard && entries.length + gaps.length > 0) process.exitCode = EXIT.failed;
}

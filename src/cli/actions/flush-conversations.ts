// The part of a flush that captures this machine's conversations, sends the queue, and reads the result back.
import type { Conversation } from "../agents/core/conversation.js";
import {
  knownConversations,
  routeOf,
  sessionOf,
  volumesIfValid,
  withCaptureOptions,
} from "../agents/core/known-conversations.js";
import { PARTS } from "../agents/core/parts.js";
import { readBack } from "../agents/core/read-back.js";
import { record } from "../agents/core/record.js";
import { runStateAtFlush } from "../agents/core/status.js";
import { agentOf } from "../agents/index.js";
import type { SentParts } from "../agents/queue/conversation-folder.js";
import { type Entry, Queue } from "../agents/queue/queue.js";
import { describeSetAside, sendQueue } from "../agents/queue/send.js";
import { statIfPresent } from "../base/disk.js";
import { CliError, failureOf, hasCode } from "../base/errors.js";
import { plural } from "../base/text.js";
import { checkRemotes } from "./flush-remotes.js";
import { type Flush, withRules } from "./flush-report.js";
import { completeEntry } from "./hook-send.js";

interface Known {
  queue: Queue;
  conversation: Conversation;
  /** Whether it is its project's last active conversation, which is the one that answers for the project's files. */
  isCurrent: boolean;
}

export const countCheckpoints = (entries: Entry[]): string =>
  plural(entries.filter(({ snapshot }) => snapshot).length, "checkpoint");

const describe = ({ id, project }: Conversation): string => `The conversation ${id} in ${project}`;

/** Saves what has changed. What the server cannot give back is saved again whole, and checked once more. */
export async function flushConversations(flush: Flush): Promise<void> {
  const { context, queue, options, report } = flush;
  const known = await findConversations(flush);
  const hadRefused = (await queue.refused()).length > 0;
  const changed = await captureAll(flush, known, []);
  if (options.dryRun) {
    for (const { conversation } of changed) report.lost.add(`${describe(conversation)} has changes to save`);
  } else {
    // The refused entries go last, so that one that is now accepted does not become the head.
    await sendWaiting(flush);
    if (hadRefused) await sendWaiting(flush, { refused: true });
  }

  let faults = await findFaults(flush, known);
  if (faults.size > 0 && !options.dryRun) {
    for (const [{ conversation }, fault] of faults)
      context.reporter.warn(`${describe(conversation)} is saved again, because ${fault}`);
    const projects = [...faults.keys()].map(({ conversation }) => conversation.project);
    const again = known.filter(
      (one) => faults.has(one) || (one.isCurrent && projects.includes(one.conversation.project)),
    );
    await captureAll(flush, again, [...faults.keys()]);
    await sendWaiting(flush);
    faults = await findFaults(flush, again);
  }
  for (const [{ conversation }, fault] of faults) report.lost.add(`${describe(conversation)} is not safe: ${fault}`);
}

/** The conversations of every server that may be captured, the last active last, so that it ends as the head. */
async function findConversations(flush: Flush): Promise<Known[]> {
  const all: Known[] = [];
  for (const queue of Queue.all()) {
    for (const conversation of await knownConversations(queue)) all.push({ queue, conversation, isCurrent: false });
  }
  all.sort((a, b) => a.conversation.activeAt - b.conversation.activeAt);
  const known: Known[] = [];
  for (const one of all) {
    const { project } = one.conversation;
    one.isCurrent = one === all.findLast(({ conversation }) => conversation.project === project);
    if (await mayCapture(flush, one)) known.push(one);
  }
  return known;
}

/**
 * A conversation that was saved with another token is taken on only if the present one can see its checkpoint.
 * Otherwise one owner's work could be uploaded to another.
 */
async function mayCapture(flush: Flush, { queue, conversation }: Known): Promise<boolean> {
  const { credential = flush.tokenHash } = routeOf(conversation);
  if (credential === flush.tokenHash) return true;
  if (flush.options.thisToken) return false;
  const sent = await queue.conversation(conversation.id).read<SentParts>("sent");
  if (!sent || queue.url !== flush.queue.url || (await isVisible(flush, sent.checkpoint))) return true;
  flush.report.lost.add(`${describe(conversation)} ${OTHER_TOKEN}`);
  return false;
}

export const OTHER_TOKEN = "was saved with another token. Run `cairn flush --this-token` with each token";

export async function isVisible({ cairn }: Flush, checkpoint: string): Promise<boolean> {
  try {
    return (await cairn.checkpoints.get(checkpoint)) !== undefined;
  } catch (error) {
    if (hasCode(error, "NOT_FOUND", "FORBIDDEN")) return false;
    throw error;
  }
}

/** Queues a snapshot of each conversation that has changed, or is among `whole`, and returns those. */
async function captureAll({ options, report, tokenHash }: Flush, known: Known[], whole: Known[]): Promise<Known[]> {
  const changed: Known[] = [];
  const sessions = await Promise.all(known.map(({ conversation }) => sessionOf(conversation)));
  for (const [at, one] of known.entries()) {
    const { queue, conversation, isCurrent } = one;
    const { session, credential = tokenHash } = routeOf(conversation);
    // A project that was deleted has no files left to lose.
    const isDeleted = !statIfPresent(conversation.project);
    const followsOlder = isCurrent && changed.some((other) => other.conversation.project === conversation.project);
    try {
      for (const { folder } of isCurrent ? volumesIfValid(withCaptureOptions(conversation)) : [])
        await checkRemotes(report, folder);
      const { hasChanged, captures, gaps } = await record(queue, conversation.id, {
        agent: agentOf(conversation),
        tokenHash: credential,
        session,
        dryRun: options.dryRun,
        request: {
          trigger: "flush",
          force: followsOlder || whole.includes(one),
          whole: whole.includes(one),
          onlyIfTalked: !isCurrent || isDeleted,
          withoutFiles: isDeleted,
        },
        // An earlier conversation that was cut short says nothing about a session that has gone on since.
        advance: one === known[sessions.lastIndexOf(sessions[at] ?? "")] ? runStateAtFlush : undefined,
        update: (stored) => {
          const present = withCaptureOptions(stored ?? conversation);
          return { ...present, options: withRules(present.options, options) };
        },
      });
      if (hasChanged) changed.push(one);
      for (const gap of gaps) report.lost.add(`${describe(conversation)} is incomplete. ${gap}`);
      if (isCurrent) for (const capture of captures) await report.addCapture(capture);
      if (isCurrent && isDeleted)
        report.withheld.add(`The files of ${conversation.project} (it is gone; if it was moved, save it there)`);
      if (isCurrent && !isDeleted && captures.length + gaps.length === 0)
        report.withheld.add(`The files of ${conversation.project} (its hooks save only the conversation)`);
    } catch (error) {
      report.lost.add(`${describe(conversation)} could not be captured: ${failureOf(error).message}`);
    }
  }
  return changed;
}

/** Sends the selected server's queue, and throws if a failure leaves any of it waiting. */
async function sendWaiting(flush: Flush, { refused = false } = {}): Promise<void> {
  const { context, cairn, queue, tokenHash, options } = flush;
  const wanted = (entry: Entry): boolean => !options.thisToken || entry.credential === tokenHash;
  const waitMs = options.wait * 1000;
  const complete = (entry: Entry): Promise<void> => completeEntry(queue, entry);
  const { sent, setAside, failures } = await sendQueue(cairn, queue, { tokenHash, waitMs, wanted, refused, complete });
  flush.report.sent.push(...sent);
  for (const one of setAside) if (one.cause === "damaged") context.reporter.warn(describeSetAside(one));
  const [failure] = failures;
  if (!failure) return;
  const { code, message, hint } = failureOf(failure.error);
  const left = `${countCheckpoints(await (refused ? queue.refused() : queue.entries()))} still queued`;
  throw new CliError(code, `Session ${failure.session}: ${message} (${left})`, hint, failure.error);
}

/** Reads back each conversation's last snapshot, and says why for each that the server cannot give. */
async function findFaults(flush: Flush, known: Known[]): Promise<Map<Known, string>> {
  const faults = new Map<Known, string>();
  for (const one of known) {
    const { queue, conversation, isCurrent } = one;
    // A conversation with entries that wait is reported for those.
    if ((await queue.entries(conversation.id)).length > 0) continue;
    const folder = queue.conversation(conversation.id);
    const last = (await folder.read<Conversation>("state"))?.last;
    const volumes = isCurrent && statIfPresent(conversation.project) ? (last?.digests ?? {}) : {};
    if (!last?.history && Object.keys(volumes).length === 0) continue;
    if (queue.url !== flush.queue.url) {
      flush.context.reporter.warn(`${describe(conversation)} was saved to ${queue.url}, and is not read back`);
      continue;
    }
    const checkpoint = (await folder.read<SentParts>("sent"))?.checkpoint;
    const parts = { [PARTS.history]: last?.history?.sha256, [PARTS.companions]: last?.companions?.copy.sha256 };
    const fault = await readBack(flush.cairn, { checkpoint, parts, volumes });
    if (fault) faults.set(one, fault);
    else if (checkpoint) flush.report.verified.add(checkpoint);
  }
  return faults;
}

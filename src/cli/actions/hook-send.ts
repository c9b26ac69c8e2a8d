// Sends what a conversation's hooks have queued. It runs in a background process, or in a hook that waits for it.
import { join } from "node:path";
import { addToolResult } from "../agents/core/tool-result.js";
import { findAgent } from "../agents/index.js";
import type { Entry, Queue } from "../agents/queue/queue.js";
import { describeSetAside, type SendReport, sendQueue } from "../agents/queue/send.js";
import { tokenHashOf } from "../agents/queue/token-session.js";
import { newClient } from "../base/client.js";
import type { Connection } from "../base/config.js";
import { failureOf, hasCode } from "../base/errors.js";
import { takeLock } from "../base/lock.js";

/** How long to wait for another process that is sending, which may be in a first upload of gigabytes. */
const LOCK_WAIT_MS = 3_600_000;
/** Long enough for two processes that ask for a free lock at the same moment to settle which gets it. */
const COLLISION_WAIT_MS = 300;

const SIDE_BRANCH =
  "The checkpoint went to a side branch: another sandbox or folder has this session. `cairn resume` takes it over.";

/**
 * Every hook starts a process that runs this. So that they do not pile up behind a slow server, one sends, one waits
 * for its turn, and the others end at once: the one that waits has yet to read the queue, and will find their entries.
 */
export async function sendInBackground(server: Connection, queue: Queue, conversation: string): Promise<void> {
  const next = await takeLock(join(queue.conversation(conversation).path, "next-sender"), COLLISION_WAIT_MS);
  if (!next) return;
  const turn = await takeTurn(queue, conversation).finally(next.release);
  await send(server, queue, conversation).finally(turn?.release);
}

/** When this returns, the remarks of an earlier background process are written too. */
export async function sendInHook(server: Connection, queue: Queue, conversation: string, own?: Entry): Promise<void> {
  const turn = await takeTurn(queue, conversation);
  await send(server, queue, conversation, own).finally(turn?.release);
}

const takeTurn = (queue: Queue, conversation: string): ReturnType<typeof takeLock> =>
  takeLock(join(queue.conversation(conversation).path, "sender"), LOCK_WAIT_MS);

/** Sends the queue, and leaves in each conversation's remarks what its user should know. */
async function send(server: Connection, queue: Queue, conversation: string, justQueued?: Entry): Promise<void> {
  const tokenHash = tokenHashOf(server);
  let report: SendReport;
  try {
    report = await sendQueue(newClient({ ...server, retries: 1 }), queue, {
      tokenHash,
      waitMs: LOCK_WAIT_MS,
      justQueued,
      complete: (entry) => completeEntry(queue, entry),
      wanted: (entry) => entry.conversation === conversation || entry.credential === tokenHash,
    });
  } catch (error) {
    report = { sent: [], setAside: [], failures: [{ session: "", error }] };
  }
  const { sent, setAside, failures } = report;

  for (const one of sent) if (one.onSideBranch) await queue.conversation(one.conversation).remarks.add(SIDE_BRANCH);
  for (const one of setAside) await queue.conversation(one.entry.conversation).remarks.add(describeSetAside(one));
  const [failure] = failures;
  await queue.conversation(conversation).remarks.setFailure(failure && describeFailure(failure.error, queue.url));
}

/** An entry that cannot be given its tool's result is sent without, and the next checkpoint has that. */
export async function completeEntry(queue: Queue, entry: Entry): Promise<void> {
  const agent = findAgent(entry.agent);
  if (agent) await addToolResult(agent, queue, entry).catch(() => undefined);
}

function describeFailure(error: unknown, url: string): string {
  return hasCode(error, "NETWORK_ERROR") ? `${url} is out of reach` : failureOf(error).message;
}

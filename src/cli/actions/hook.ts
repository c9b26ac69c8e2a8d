import { spawn } from "node:child_process";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Agent } from "../agents/core/agent.js";
import type { HookOptions } from "../agents/core/conversation.js";
import { type HookEvent, statusAfter, type Trigger, triggerOf } from "../agents/core/event.js";
import { record } from "../agents/core/record.js";
import { leaveMarkers } from "../agents/queue/markers.js";
import { type Entry, Queue } from "../agents/queue/queue.js";
import { describeSetAside, type SendReport, sendQueue } from "../agents/queue/send.js";
import { tokenHashOf } from "../agents/queue/token-session.js";
import { bytesOf } from "../base/amounts.js";
import { newClient } from "../base/client.js";
import { type Connection, connection, serverUrl } from "../base/config.js";
import { realPath } from "../base/disk.js";
import { failureOf, hasCode } from "../base/errors.js";
import { plural } from "../base/text.js";

const LOCK_WAIT_MS = 1000;

/** Queues what a hook's event asks for, and then sends the queue. Returns the messages to show to the user. */
export async function runHook(
  agent: Agent,
  event: HookEvent,
  options: HookOptions,
  urlFlag: string | undefined,
): Promise<string[]> {
  leaveMarkers(realPath(event.project || event.cwd));
  const queue = new Queue(await serverUrl(urlFlag));
  const messages = await queueAndSend(agent, event, options, queue);
  // Damage is reported by a hook that saves, because the user is not shown what the others say.
  const damage = triggerOf(event) ? queue.damaged.report({ onlyNew: true }) : [];
  if (damage.length === 0) return messages;
  // The damage may have cost this very checkpoint. A second attempt takes it afresh, and otherwise saves nothing.
  return [...new Set([...damage, ...messages, ...(await queueAndSend(agent, event, options, queue))])];
}

async function queueAndSend(agent: Agent, event: HookEvent, options: HookOptions, queue: Queue): Promise<string[]> {
  const id = event.conversation;
  const trigger = triggerOf(event);
  const { url } = queue;
  // A missing token does not stop the hook. The checkpoint is queued, and can be sent after a login.
  let whyNoToken = "";
  const server = await connection(url).catch((error) => {
    whyNoToken = failureOf(error).message;
    return undefined;
  });
  const tokenHash = tokenHashOf(server ?? { url, token: "" });
  const session = process.env.CAIRN_SESSION || undefined;
  if (event.kind === "start") await queue.removeIdleConversations();

  const { entry, gaps, leftOut } = await record(queue, id, {
    agent,
    tokenHash,
    session,
    request: trigger && { trigger, reply: event.reply, failure: event.failure },
    status: (known) => statusAfter(event, known),
    update: (known) => ({
      ...known,
      id,
      // The limit is stored, so that `cairn flush` captures the same files in another environment.
      options: { ...options, maxFileSize: options.maxFileSize ?? bytesOf(process.env.CAIRN_MAX_FILE_SIZE ?? "") },
      route: { session, credential: tokenHash },
      activeAt: Date.now(),
      transcript: event.transcript ? resolve(event.cwd, event.transcript) : (known?.transcript ?? ""),
      // The event's `cwd` changes when the agent runs `cd`, so it is used only when the project is not known otherwise.
      project: realPath(event.project || (known?.transcript === event.transcript ? known.project : event.cwd)),
    }),
  });
  const messages = gaps.map((gap) => `The checkpoint is incomplete. ${gap}`);
  if (leftOut.length > 0) messages.push(`Not all of the workspace is saved: ${leftOut.join("; ")}.`);
  // A hook that queued nothing and was not asked for a snapshot, as at a prompt, does not make the user wait while
  // older entries are sent. The hook at the end of the turn sends them.
  if ((!entry && !trigger) || (await queue.entries()).length === 0) return messages;
  if (!server) return [...messages, await stillQueuedMessage(queue, id, `${whyNoToken}: run \`cairn login\``)];

  const report = await Promise.race([
    send(server, queue, id, entry),
    sleep(serverWaitMs(trigger), undefined, { ref: false }),
  ]);
  if (!report) {
    continueInBackground(url);
    return trigger
      ? [...messages, await stillQueuedMessage(queue, id, "The server is slow, so sending goes on in the background")]
      : messages;
  }
  if (report.sent.some(({ onSideBranch, checkpoint }) => onSideBranch && checkpoint.key === entry?.id)) {
    messages.push(
      "The checkpoint went to a side branch: another sandbox or folder has this session. `cairn resume` takes it over.",
    );
  }
  messages.push(...report.setAside.map(describeSetAside));
  const [failure] = report.failures;
  if (failure && (await queue.entries(id)).length > 0) {
    messages.push(await stillQueuedMessage(queue, id, describeFailure(failure.error, url)));
  }
  return messages;
}

/**
 * How long a hook keeps the agent waiting for the server. The hook at the agent's exit waits longest, because no later
 * hook will send what it leaves in the queue.
 */
function serverWaitMs(trigger: Trigger | undefined): number {
  const seconds = Number.parseFloat(process.env.CAIRN_HOOK_WAIT_SECONDS ?? "");
  if (seconds >= 0) return Math.min(seconds, 50) * 1000;
  return trigger === "exit" ? 30_000 : trigger ? 5000 : 1500;
}

async function send(server: Connection, queue: Queue, id: string, justQueued: Entry | undefined): Promise<SendReport> {
  const tokenHash = tokenHashOf(server);
  try {
    return await sendQueue(newClient({ ...server, retries: 1 }), queue, {
      tokenHash,
      waitMs: LOCK_WAIT_MS,
      justQueued,
      wanted: (entry) => entry.conversation === id || entry.credential === tokenHash,
    });
  } catch (error) {
    return { sent: [], setAside: [], failures: [{ session: "", error }] };
  }
}

function describeFailure(error: unknown, url: string): string {
  return hasCode(error, "NETWORK_ERROR") ? `${url} is out of reach` : failureOf(error).message;
}

async function stillQueuedMessage(queue: Queue, id: string, why: string): Promise<string> {
  const count = (await queue.entries(id)).filter(({ snapshot }) => snapshot).length;
  const waiting = count === 0 ? "" : ` ${plural(count, "checkpoint")} kept here, for the next hook or \`cairn flush\`.`;
  return `${why.replace(/\.$/, "")}.${waiting}`;
}

/**
 * Starts a detached `cairn flush`. A first upload can take longer than a hook is allowed to run, and without this it
 * would start again from the beginning with every hook.
 */
function continueInBackground(url: string): void {
  const args = [process.argv[1] ?? "", "flush", "--url", url, "--this-token", "--send-only"];
  spawn(process.execPath, args, { cwd: tmpdir(), detached: true, stdio: "ignore" })
    .on("error", () => {})
    .unref();
}

import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Agent } from "../agents/core/agent.js";
import type { HookOptions } from "../agents/core/conversation.js";
import { type HookEvent, type Trigger, triggerOf } from "../agents/core/event.js";
import { projectOf } from "../agents/core/project.js";
import { record } from "../agents/core/record.js";
import { runStateAfter } from "../agents/core/status.js";
import { leaveMarkers } from "../agents/queue/markers.js";
import { type Entry, Queue } from "../agents/queue/queue.js";
import { tokenHashOf } from "../agents/queue/token-session.js";
import { bytesOf } from "../base/amounts.js";
import { startInBackground } from "../base/background.js";
import { type Connection, connection, serverUrl } from "../base/config.js";
import { realPath } from "../base/disk.js";
import { failureOf } from "../base/errors.js";
import { plural } from "../base/text.js";

export interface HookOutcome {
  /** For the user. */
  messages: string[];
  /** Present if the queue is still to be sent. The agent need not wait for this call. */
  startSending?: () => void;
  /** Set if the hook stopped waiting for the server. That attempt goes on until this process ends. */
  hasLeftAttempt?: boolean;
}

/** Queues what a hook's event asks for, and sends it if the hook is one that waits for the server. */
export async function runHook(
  agent: Agent,
  event: HookEvent,
  options: HookOptions,
  urlFlag: string | undefined,
): Promise<HookOutcome> {
  leaveMarkers(realPath(event.project || event.cwd));
  const queue = new Queue(await serverUrl(urlFlag));
  const first = await queueAndSend(agent, event, options, queue);
  // Damage is reported by a hook that saves, because the user is not shown what the others say.
  const damage = triggerOf(event) ? queue.damaged.report({ onlyNew: true }) : [];
  if (damage.length === 0) return first;
  // The damage may have cost this very checkpoint. A second attempt takes it afresh, and otherwise saves nothing.
  const second = await queueAndSend(agent, event, options, queue);
  const messages = [...new Set([...damage, ...first.messages, ...second.messages])];
  const hasLeftAttempt = first.hasLeftAttempt || second.hasLeftAttempt;
  return { messages, startSending: first.startSending ?? second.startSending, hasLeftAttempt };
}

async function queueAndSend(agent: Agent, event: HookEvent, options: HookOptions, queue: Queue): Promise<HookOutcome> {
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

  const finishedCall = event.kind === "after-tool" ? event.tool : undefined;
  const { entry, gaps, leftOut } = await record(queue, id, {
    agent,
    tokenHash,
    session,
    request: trigger && { trigger, reply: event.reply, failure: event.failure, finishedCall },
    advance: (known, turn) => runStateAfter(event, known, turn),
    repeatStatus: event.kind === "start",
    update: (known) => ({
      ...known,
      id,
      // The limit is stored, so that `cairn flush` captures the same files in another environment.
      options: { ...options, maxFileSize: options.maxFileSize ?? bytesOf(process.env.CAIRN_MAX_FILE_SIZE ?? "") },
      route: { session, credential: tokenHash },
      activeAt: Date.now(),
      transcript: event.transcript ? resolve(event.cwd, event.transcript) : (known?.transcript ?? ""),
      project: projectOf(event, known, options),
    }),
  });
  // What would be said again after every tool call is left to the end of the turn.
  const reports = trigger !== undefined && trigger !== "tool";
  const messages = reports ? gaps.map((gap) => `The checkpoint is incomplete. ${gap}`) : [];
  if (leftOut.length > 0) messages.push(`Not all of the workspace is saved: ${leftOut.join("; ")}.`);
  // A hook that queued nothing and was not asked for a snapshot, as at a prompt, leaves older entries to the next.
  if (!entry && !trigger) return { messages };
  if (!server) {
    if (reports) messages.push(...(await stillQueued(queue, id, `${whyNoToken}: run \`cairn login\``)));
    return { messages };
  }

  // The agent writes a call's result only after its hook has ended, so only a background process can wait for that.
  const waitMs = entry?.snapshot?.awaited ? 0 : serverWaitMs(trigger);
  const isWaiting = queue.hasEntries() && waitMs > 0;
  // An agent may kill the hook at its exit early, and the background process then goes on.
  if (isWaiting && trigger === "exit") startSender(url, id);
  const isSlow = isWaiting && !(await sendWithin(waitMs, server, queue, id, entry));
  // The remarks are taken first, so that they are those of earlier attempts whichever process is faster.
  const { notices, failure } = reports ? queue.conversation(id).remarks.take() : { notices: [] };
  const why = isSlow && reports ? "The server is slow, so sending goes on in the background" : failure;
  messages.push(...notices, ...(why ? await stillQueued(queue, id, why) : []));
  const isUnsent = isSlow || (!isWaiting && queue.hasEntries());
  return { messages, startSending: isUnsent ? () => startSender(url, id) : undefined, hasLeftAttempt: isSlow };
}

/**
 * How long a hook keeps the agent waiting for the server. By default only the hook at the agent's exit does, because
 * the sandbox may be deleted next.
 */
function serverWaitMs(trigger: Trigger | undefined): number {
  const seconds = Number.parseFloat(process.env.CAIRN_HOOK_WAIT_SECONDS ?? "");
  if (seconds >= 0) return Math.min(seconds, 50) * 1000;
  return trigger === "exit" ? 30_000 : 0;
}

/** Sends the queue from this process, and returns whether the attempt ended in time. */
async function sendWithin(ms: number, server: Connection, queue: Queue, id: string, entry?: Entry): Promise<boolean> {
  const { sendInHook } = await import("./hook-send.js");
  return Promise.race([sendInHook(server, queue, id, entry).then(() => true), sleep(ms, false, { ref: false })]);
}

/** The message that says why the conversation has entries in the queue, if it has any. */
async function stillQueued(queue: Queue, id: string, why: string): Promise<string[]> {
  const entries = await queue.entries(id);
  if (entries.length === 0) return [];
  const count = entries.filter(({ snapshot }) => snapshot).length;
  const waiting = count === 0 ? "" : ` ${plural(count, "checkpoint")} kept here, for the next hook or \`cairn flush\`.`;
  return [`${why.replace(/\.$/, "")}.${waiting}`];
}

/** Starts a process that sends the queue, and that outlives the hook and the agent. */
function startSender(url: string, conversation: string): void {
  startInBackground(["flush", "--url", url, "--in-background", conversation]);
}

import { spawn } from "node:child_process";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { SessionStatus } from "../../client/index.js";
import type { Agent } from "../agents/core/agent.js";
import type { HookOptions } from "../agents/core/conversation.js";
import type { HookEvent } from "../agents/core/event.js";
import { record } from "../agents/core/record.js";
import { type Entry, Queue } from "../agents/queue/queue.js";
import { type SendReport, sendQueue } from "../agents/queue/send.js";
import { tokenHashOf } from "../agents/queue/token-session.js";
import { newClient } from "../base/client.js";
import { type Connection, connection, serverUrl } from "../base/config.js";
import { realPath } from "../base/disk.js";
import { failureOf, hasCode } from "../base/errors.js";
import { plural } from "../base/text.js";

const LOCK_WAIT_MS = 1000;

/** Queues what a hook's event asks for, and sends the queue. Returns what the user should be told. */
export async function runHook(
  agent: Agent,
  event: HookEvent,
  options: HookOptions,
  urlFlag: string | undefined,
): Promise<string[]> {
  const { conversation: id, trigger } = event;
  const url = await serverUrl(urlFlag);
  // Without a token the checkpoint is still kept, for after the login.
  let whyNoToken = "";
  const server = await connection(urlFlag).catch((error) => {
    whyNoToken = failureOf(error).message;
    return undefined;
  });
  const credential = tokenHashOf(server ?? { url, token: "" });
  const queue = new Queue(url);
  if (event.isStart) queue.removeIdleConversations();

  const { entry, gaps, leftOut } = await record(queue, id, {
    agent,
    credential,
    request: trigger && { trigger, reply: event.reply, failure: event.failure },
    status: (known) => statusAfter(event, known),
    update: (known) => ({
      ...known,
      id,
      options,
      activeAt: Date.now(),
      transcript: event.transcript ? resolve(event.cwd, event.transcript) : (known?.transcript ?? ""),
      // `cwd` follows the agent's `cd`. The project does not.
      project: realPath(event.project || (known?.transcript === event.transcript ? known.project : event.cwd)),
    }),
  });
  const messages = gaps.map((gap) => `The checkpoint is incomplete. ${gap}`);
  if (leftOut.length > 0) messages.push(`Not all of the workspace is saved: ${leftOut.join("; ")}.`);
  // A prompt is not held up for older entries: the end of its turn sends them.
  if ((!entry && !trigger) || (await queue.entries()).length === 0) return messages;
  if (!server) return [...messages, await stillQueuedMessage(queue, id, `${whyNoToken}: run \`cairn login\``)];

  const report = await Promise.race([
    send(server, queue, id, entry),
    sleep(serverWaitMs(event), undefined, { ref: false }),
  ]);
  if (!report) {
    continueInBackground(url);
    return trigger
      ? [...messages, await stillQueuedMessage(queue, id, "The server is slow, so sending goes on in the background")]
      : messages;
  }
  if (report.sent.some(({ aside, checkpoint }) => aside && checkpoint.key === entry?.id)) {
    messages.push("Another sandbox has taken over this session. The checkpoint went to a side branch.");
  }
  const [failure] = report.failures;
  if (failure && (await queue.entries(id)).length > 0) {
    messages.push(await stillQueuedMessage(queue, id, describeFailure(failure.error, url)));
  }
  return messages;
}

/** How long the agent is kept waiting for the server. After its exit, no later hook could make up for this one. */
function serverWaitMs({ trigger }: HookEvent): number {
  const seconds = Number.parseFloat(process.env.CAIRN_HOOK_WAIT_SECONDS ?? "");
  if (seconds >= 0) return Math.min(seconds, 50) * 1000;
  return trigger === "exit" ? 30_000 : trigger ? 5000 : 1500;
}

function statusAfter(event: HookEvent, known: SessionStatus | undefined): SessionStatus | undefined {
  // Something else may have changed it since the conversation last ran.
  if (event.isStart) return event.status;
  // A run that ends on its failure has not completed.
  if (event.status === known || (event.status === "completed" && known === "failed")) return undefined;
  return event.status;
}

function send(server: Connection, queue: Queue, id: string, justQueued: Entry | undefined): Promise<SendReport> {
  const credential = tokenHashOf(server);
  return sendQueue(newClient({ ...server, retries: 1 }), queue, {
    credential,
    waitMs: LOCK_WAIT_MS,
    justQueued,
    wanted: (entry) => entry.conversation === id || entry.credential === credential,
  }).catch((error) => ({ sent: [], failures: [{ session: "", error }] }));
}

function describeFailure(error: unknown, url: string): string {
  return hasCode(error, "NETWORK_ERROR") ? `${url} is out of reach` : failureOf(error).message;
}

async function stillQueuedMessage(queue: Queue, id: string, why: string): Promise<string> {
  const count = (await queue.entries(id)).filter(({ snapshot }) => snapshot).length;
  const waiting = count === 0 ? "" : ` ${plural(count, "checkpoint")} kept here, for the next hook or \`cairn flush\`.`;
  return `${why.replace(/\.$/, "")}.${waiting}`;
}

/** A first upload can take longer than any hook may, and would otherwise start again with each. */
function continueInBackground(url: string): void {
  const args = [process.argv[1] ?? "", "flush", "--url", url, "--this-token"];
  spawn(process.execPath, args, { cwd: tmpdir(), detached: true, stdio: "ignore" })
    .on("error", () => {})
    .unref();
}

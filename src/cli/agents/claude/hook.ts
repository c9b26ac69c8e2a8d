import { spawn } from "node:child_process";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { SessionStatus } from "../../../client/index.js";
import { type Connection, connection, serverUrl } from "../../frame/config.js";
import { newClient } from "../../frame/context.js";
import { failureOf, hasCode } from "../../frame/errors.js";
import { plural } from "../../frame/text.js";
import { realFolder } from "../../workspace/disk.js";
import { type Entry, Queue } from "../queue/queue.js";
import { credentialOf, type SendReport, sendQueue } from "../queue/send.js";
import type { HookOptions } from "./conversation.js";
import type { HookEvent } from "./events.js";
import { record } from "./record.js";

const LOCK_WAIT_MS = 1000;

/** Queues what a hook's event asks for, and sends the queue. Returns what the user should be told. */
export async function runHook(event: HookEvent, options: HookOptions, urlFlag: string | undefined): Promise<string[]> {
  const { conversation: id, trigger } = event;
  const url = await serverUrl(urlFlag);
  // Without a token the checkpoint is still kept, for after the login.
  let lack = "";
  const server = await connection(urlFlag).catch((error) => {
    lack = failureOf(error).message;
    return undefined;
  });
  const credential = credentialOf(server ?? { url, token: "" });
  const queue = new Queue(url);
  if (event.name === "SessionStart") queue.forgetIdle();

  const { entry, gaps, leftOut } = await record(queue, id, {
    credential,
    wish: trigger && { ...event, trigger, name: undefined },
    status: (known) => statusAfter(event, known),
    update: (known) => ({
      ...known,
      id,
      options,
      activeAt: Date.now(),
      transcript: event.transcript ? resolve(event.cwd, event.transcript) : (known?.transcript ?? ""),
      // `cwd` follows the agent's `cd`. The project does not.
      project: realFolder(
        process.env.CLAUDE_PROJECT_DIR || (known?.transcript === event.transcript ? known.project : event.cwd),
      ),
    }),
  });
  const remarks = gaps.map((gap) => `The checkpoint is incomplete. ${gap}`);
  if (leftOut.length > 0) remarks.push(`Not all of the workspace is saved: ${leftOut.join("; ")}.`);
  // A prompt is not held up for older entries: the end of its turn sends them.
  if ((!entry && !trigger) || (await queue.entries()).length === 0) return remarks;
  if (!server) return [...remarks, await kept(queue, id, `${lack}: run \`cairn login\``)];

  const report = await Promise.race([
    send(server, queue, id, entry),
    sleep(patienceFor(event), undefined, { ref: false }),
  ]);
  if (!report) {
    continueInBackground(url);
    return trigger
      ? [...remarks, await kept(queue, id, "The server is slow, so sending goes on in the background")]
      : remarks;
  }
  if (report.deliveries.some(({ aside, checkpoint }) => aside && checkpoint.key === entry?.id)) {
    remarks.push("Another sandbox has taken over this session. The checkpoint went to a side branch.");
  }
  const [failure] = report.failures;
  if (failure && (await queue.entries(id)).length > 0) {
    remarks.push(await kept(queue, id, describeFailure(failure.error, url)));
  }
  return remarks;
}

/** How long the agent is kept waiting for the server. After its exit, no later hook could make up for this one. */
function patienceFor({ name, trigger }: HookEvent): number {
  const seconds = Number.parseFloat(process.env.CAIRN_HOOK_WAIT_SECONDS ?? "");
  if (seconds >= 0) return Math.min(seconds, 50) * 1000;
  return name === "SessionEnd" ? 30_000 : trigger ? 5000 : 1500;
}

function statusAfter(event: HookEvent, known: SessionStatus | undefined): SessionStatus | undefined {
  // Something else may have changed it since the conversation last ran.
  if (event.name === "SessionStart") return event.status;
  // A run that ends on its failure has not completed.
  if (event.status === known || (event.status === "completed" && known === "failed")) return undefined;
  return event.status;
}

function send(server: Connection, queue: Queue, id: string, fresh: Entry | undefined): Promise<SendReport> {
  const credential = credentialOf(server);
  return sendQueue(newClient({ ...server, retries: 1 }), queue, {
    credential,
    waitMs: LOCK_WAIT_MS,
    fresh,
    wanted: (entry) => entry.conversation === id || entry.credential === credential,
  }).catch((error) => ({ deliveries: [], failures: [{ session: "", error }] }));
}

function describeFailure(error: unknown, url: string): string {
  return hasCode(error, "NETWORK_ERROR") ? `${url} is out of reach` : failureOf(error).message;
}

async function kept(queue: Queue, id: string, why: string): Promise<string> {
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

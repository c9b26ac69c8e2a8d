import { copyFileSync, existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { opencodeDataFolder } from "../../../base/agent-folders.js";
import type { Client, Event, Part, SessionError } from "./api.js";
import { type PreparedHook, prepareHook } from "./hook-process.js";
import { Mirror } from "./mirror.js";
import { companionFolder, SUBAGENTS, TOOL_RESULTS, toolResultName, transcriptPath } from "./paths.js";

/** A session that has been active in this process. */
interface Followed {
  mirror: Mirror;
  /** For a subagent's session, this is that of the session that a person talks to. */
  conversation: Conversation;
}

interface Conversation {
  id: string;
  /** Its own, and its subagents'. */
  mirrors: Mirror[];
  exitHook: PreparedHook;
  isTurnOpen: boolean;
  /** The error that will have ended the turn, unless opencode goes on after it. */
  error?: SessionError;
}

export interface RecorderOptions {
  client: Client;
  directory: string;
  /** The shell command that runs a hook. */
  command: string;
  tell(remark: string): void;
}

/** Mirrors the active sessions, and runs the hook for their events. Each call must end before the next is made. */
export class Recorder {
  private readonly options: RecorderOptions;
  private readonly sessions = new Map<string, Followed>();

  constructor(options: RecorderOptions) {
    this.options = options;
  }

  /** Starts to follow a session, unless that was done before, and gives its conversation. */
  async follow(id: string): Promise<Conversation> {
    const known = this.sessions.get(id);
    if (known) return known.conversation;
    const { client } = this.options;
    const request = { path: { id }, throwOnError: true } as const;
    const { data: session } = await client.session.get(request);
    const { data: messages } = await client.session.messages(request);
    const parent = session.parentID ? await this.follow(session.parentID) : undefined;
    const path = parent ? join(companionFolder(parent.id), SUBAGENTS, `${id}.jsonl`) : transcriptPath(id);
    const mirror = new Mirror(path, session, messages);
    const conversation = parent ?? { id, mirrors: [], exitHook: this.prepare(id, "exit"), isTurnOpen: false };
    conversation.mirrors.push(mirror);
    this.sessions.set(id, { mirror, conversation });
    return conversation;
  }

  async prompt(sessionId: string): Promise<void> {
    const isFirst = !this.sessions.has(sessionId);
    const conversation = await this.follow(sessionId);
    if (conversation.id !== sessionId) return;
    if (isFirst) await this.runHook(conversation, "start");
    conversation.isTurnOpen = true;
    conversation.error = undefined;
    await this.runHook(conversation, "prompt");
  }

  /** Keeps the transcript current for `cairn flush`, in case opencode is killed before the model answers. */
  beforeRequest(sessionId: string): void {
    this.sessions.get(sessionId)?.mirror.write();
  }

  async beforeTool(sessionId: string, tool: string, input: unknown): Promise<void> {
    const conversation = await this.follow(sessionId);
    if (tool === "bash" || tool === "task")
      await this.runHook(conversation, "before-tool", { call: { tool, sessionID: sessionId, state: { input } } });
  }

  async beforeCompaction(sessionId: string): Promise<void> {
    const conversation = await this.follow(sessionId);
    if (conversation.id !== sessionId) return;
    // opencode reports a context that is too long as an error, and then compacts and goes on.
    conversation.error = undefined;
    await this.runHook(conversation, "before-compaction");
  }

  async handle(event: Event): Promise<void> {
    const { sessionID } = event.properties;
    if (event.type === "session.deleted") return this.forget(event.properties.info.id);
    const followed = this.sessions.get(sessionID);
    if (!followed) return;
    const { mirror, conversation } = followed;
    mirror.apply(event);
    if (event.type === "message.part.updated") await this.partUpdated(conversation, event.properties.part);
    else if (event.type === "session.error" && conversation.id === sessionID)
      conversation.error = event.properties.error;
    else if (event.type === "session.idle" && conversation.id === sessionID) await this.endTurn(conversation);
  }

  async exit(): Promise<void> {
    for (const { mirror } of this.sessions.values()) mirror.write();
    for (const [id, { conversation }] of this.sessions)
      if (conversation.id === id) this.options.tell(await conversation.exitHook());
  }

  /** A tool call counts as finished when its result is in the session. The hook `tool.execute.after` comes before that. */
  private async partUpdated(conversation: Conversation, part: Part): Promise<void> {
    const { status, time, metadata } = part.state ?? {};
    if ((status !== "completed" && status !== "error") || time?.compacted) return;
    const name = toolResultName(metadata?.outputPath);
    const result = name && join(opencodeDataFolder(), TOOL_RESULTS, name);
    if (result && existsSync(result)) {
      const folder = join(companionFolder(conversation.id), TOOL_RESULTS);
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      copyFileSync(result, join(folder, name));
    }
    await this.runHook(conversation, "after-tool", { call: part });
  }

  private async endTurn(conversation: Conversation): Promise<void> {
    const { isTurnOpen, error } = conversation;
    conversation.isTurnOpen = false;
    // A turn that the user broke off has no end. The next hook saves what it did.
    if (isTurnOpen && error?.name !== "MessageAbortedError")
      await this.runHook(conversation, error ? "failure" : "turn-end", { error });
  }

  /** Deletes the copies of a session that the user has deleted. */
  private forget(id: string): void {
    this.sessions.delete(id);
    for (const path of [transcriptPath(id), companionFolder(id)]) rmSync(path, { recursive: true, force: true });
  }

  private async runHook({ id, mirrors }: Conversation, name: string, details: object = {}): Promise<void> {
    for (const mirror of mirrors) mirror.write();
    this.options.tell(await this.prepare(id, name, details)());
  }

  private prepare(id: string, name: string, details: object = {}): PreparedHook {
    const { command, directory } = this.options;
    const event = { hook_event_name: name, session_id: id, transcript_path: transcriptPath(id), cwd: directory };
    return prepareHook(command, { ...event, ...details });
  }
}

// As much of opencode's API for plugins as Cairn's uses.

export interface Session {
  id: string;
  /** Set in a subagent's session. */
  parentID?: string;
  directory: string;
  time: { created: number };
}

export interface MessageInfo {
  id: string;
  sessionID: string;
  role: "user" | "assistant";
}

export interface Part {
  id: string;
  sessionID: string;
  messageID: string;
  type: string;
  /** Of a tool call. `time.compacted` is set when its result is later dropped from the model's context. */
  state?: { status: string; time?: { compacted?: number }; metadata?: { outputPath?: unknown } };
}

export interface SessionError {
  name: string;
}

export type Event =
  | { type: "session.updated" | "session.deleted"; properties: { sessionID: string; info: Session } }
  | { type: "session.idle" | "session.compacted"; properties: { sessionID: string } }
  | { type: "session.error"; properties: { sessionID: string; error?: SessionError } }
  | { type: "message.updated"; properties: { sessionID: string; info: MessageInfo } }
  | { type: "message.removed"; properties: { sessionID: string; messageID: string } }
  | { type: "message.part.updated"; properties: { sessionID: string; part: Part } }
  | { type: "message.part.removed"; properties: { sessionID: string; messageID: string; partID: string } };

type Read<Data> = (request: { path: { id: string }; throwOnError: true }) => Promise<{ data: Data }>;

export interface Client {
  session: { get: Read<Session>; messages: Read<{ info: MessageInfo; parts: Part[] }[]> };
  tui: { showToast(request: { body: { message: string; variant: "warning" } }): Promise<unknown> };
}

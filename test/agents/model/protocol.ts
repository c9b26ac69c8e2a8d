/** A request to the model, in the form that is the same for every wire protocol. */
export interface ModelRequest {
  /** In order. A tool's result is a message of its own, with the role `tool`. */
  messages: { role: "user" | "assistant" | "tool"; text: string }[];
  /** The names of the tools that are offered. */
  tools: string[];
  /** The whole request as it was sent. */
  body: string;
}

export interface ToolCall {
  name: string;
  /** Text, for a tool that takes no JSON. */
  input: object | string;
  /** The group that the tool is offered in, if the protocol has such groups. */
  namespace?: string;
}

/** What the model answers: text, or calls of tools. */
export interface Reply {
  text?: string;
  /** A list is of calls that the agent may run at the same time. */
  call?: ToolCall | ToolCall[];
  /** The message of an error that the API answers with instead. */
  refusal?: string;
  /** The size that is reported for the request. A large one makes an agent compact. */
  inputTokens?: number;
}

/** An answer that is one JSON value, or a stream of server-sent events. */
export type Answer = { json: object } | { events: { type?: string; [field: string]: unknown }[] };

/** How one maker's API writes requests and replies. */
export interface Protocol {
  /** Whether a POST to this path asks the model for a reply. */
  isModelPath(path: string): boolean;
  read(body): Omit<ModelRequest, "body">;
  /** `id` is unique to this reply. */
  write(reply: Reply & { inputTokens: number }, id: string, request: { path: string; body }): Answer;
}

export const OUTPUT_TOKENS = 7;

/** The text of a message's content, which is a string or a list of blocks. */
export const textOf = (content): string =>
  typeof content === "string" ? content : (content ?? []).map((block) => block.text ?? "").join("\n");

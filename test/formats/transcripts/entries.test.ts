import { attachResultsToCalls, hasFailed } from "../../../src/formats/transcripts/entries.js";
import { itemsOfRecord } from "../../../src/formats/transcripts/readers.js";
import { summariseToolInput } from "../../../src/formats/transcripts/tool-summary.js";

const read = (...records) => records.flatMap((record) => itemsOfRecord({ text: JSON.stringify(record) }));
const langChain = (name, kwargs) => ({ lc: 1, type: "constructor", id: ["langchain_core", "messages", name], kwargs });
const claude = (type, content, more = {}) => ({ type, uuid: "u", message: { role: type, content }, ...more });
const codex = (payload, type = "response_item") => ({ timestamp: "2026-01-01T00:00:00Z", type, payload });
const gemini = (id, type, content, more = {}) => ({ id, timestamp: "2026-01-01T00:00:00Z", type, content, ...more });
const opencode = (role, parts, more = {}) => ({ info: { id: "m", sessionID: "s", role, ...more }, parts });
const input = { command: "ls" };
const toolUse = { type: "tool_use", id: "c", name: "sh", input };
const functionCall = { type: "function_call", id: "f", call_id: "c", name: "sh", arguments: JSON.stringify(input) };
const userItem = { type: "message", role: "user", content: [{ type: "input_text", text: "hi" }] };

it.each([
  [
    "Claude Code",
    claude("user", "hi"),
    claude("assistant", [{ type: "thinking", thinking: "", signature: "s" }, toolUse]),
    claude("user", [
      { type: "tool_result", tool_use_id: "c", content: [{ type: "text", text: "no" }], is_error: true },
    ]),
  ],
  [
    "Codex",
    codex(userItem),
    codex(functionCall),
    codex({ type: "function_call_output", call_id: "c", output: '{"output":"no","metadata":{"exit_code":2}}' }),
  ],
  [
    "LangGraph",
    langChain("HumanMessage", { content: "hi" }),
    langChain("AIMessageChunk", { content: [toolUse], tool_calls: [{ id: "c", name: "sh", args: input }] }),
    langChain("ToolMessage", { content: "no", tool_call_id: "c", status: "error" }),
  ],
  [
    "plain",
    { role: "user", content: "hi" },
    { role: "assistant", content: null, tool_calls: [{ id: "c", function: { name: "sh", arguments: input } }] },
    { role: "tool", tool_call_id: "c", content: "no", status: "error" },
  ],
])("reads a message, a call and its failure from %s entries", (_, ...records) => {
  const entries = attachResultsToCalls(read(...records).map((item, key) => ({ key, item, isNew: key === 2 })));
  expect(entries).toMatchObject([
    { item: { kind: "message", role: "user", text: "hi" }, isNew: false },
    { item: { kind: "call", name: "sh", input }, result: { text: "no" }, isNew: true },
  ]);
  expect(entries.map(hasFailed)).toEqual([false, true]);
});

it("reads Codex's older entries, and an exit code given as text", () => {
  const output = { type: "function_call_output", call_id: "c", output: "Exit code: 1\nOutput:\nno" };
  expect(read({ record_type: "state" }, userItem, functionCall, output)).toMatchObject([
    { kind: "event" },
    { kind: "message" },
    { kind: "call", id: "c" },
    { kind: "result", id: "c", failed: true },
  ]);
});

it("tells bookkeeping, compaction and summaries apart from messages", () => {
  const items = read(
    { type: "a-future-kind", sessionId: "s" },
    codex({ type: "agent_message", message: "said twice" }, "event_msg"),
    { type: "system", subtype: "compact_boundary", content: "Conversation compacted", uuid: "u" },
    claude("user", "So far", { isCompactSummary: true }),
  );
  expect(items.map((item) => item.kind)).toEqual(["event", "event", "notice", "aside"]);
});

it("names an image in place of its bytes", () => {
  const image = { type: "image", source: { data: "A".repeat(4000) } };
  expect(read(claude("user", [image]))).toMatchObject([{ text: "[image, 3.0 kB]" }]);
});

it.each(["plain words", "[INFO] started", '{"type":"constructor"}', '{"role":7}', "null", '{"__proto__":1}'])(
  "keeps %s as a raw line",
  (text) => expect(itemsOfRecord({ text })).toEqual([{ kind: "raw", text }]),
);

it("summarises a call by its command, its file or its arguments", () => {
  const inputs = [
    { command: ["bash", "-lc", "npm\ntest"] },
    { file_path: "a.ts", content: "x" },
    { city: "Oslo", n: 2 },
  ];
  expect(inputs.map(summariseToolInput)).toEqual(["npm test", "a.ts", "city: Oslo, n: 2"]);
});

it("lists once what Gemini CLI records again as a call proceeds, and marks a command that failed", () => {
  const call = { id: "c", name: "run_shell_command", args: input };
  const output = "<untrusted_context>\nOutput: no\nExit Code: 2\nProcess Group PGID: 7\n</untrusted_context>";
  const result = [{ functionResponse: { id: "c", name: call.name, response: { output } } }];
  const thoughts = [{ subject: "Plan", description: "Look" }];
  const items = read(
    { sessionId: "s", projectHash: "h" },
    gemini("0", "user", [{ text: "<session_context>\nIt is Monday" }]),
    gemini("1", "user", [{ text: "The command's text" }], { displayContent: [{ text: "/look" }] }),
    gemini("2", "gemini", "Looking.", { thoughts }),
    { $set: { lastUpdated: "now" } },
    gemini("2", "gemini", "Looking.", { thoughts, toolCalls: [call] }),
    gemini("2", "gemini", "Looking.", { thoughts, toolCalls: [{ ...call, result }] }),
    gemini("3", "user", result),
    gemini("4", "error", "Quota exceeded"),
  );
  const entries = attachResultsToCalls(items.map((item, key) => ({ key, item })));
  expect(entries.filter(({ item }) => item.kind !== "event")).toMatchObject([
    { item: { kind: "aside", label: "Context" } },
    { item: { kind: "message", role: "user", text: "/look" } },
    { item: { kind: "aside", label: "Thinking", text: "Plan\nLook" } },
    { item: { kind: "message", role: "assistant", text: "Looking." } },
    { item: { kind: "call", name: call.name, input }, result: { text: output, failed: true } },
    { item: { kind: "notice", failed: true } },
  ]);
});

it("reads opencode's calls in each state, its compaction and its errors", () => {
  const tool = (state) => ({ type: "tool", tool: "bash", callID: "c", state: { input, ...state } });
  const resultsOf = (state) => read(opencode("assistant", [tool(state)])).slice(1);
  expect(resultsOf({ status: "running" })).toEqual([]);
  expect(resultsOf({ status: "completed", output: "ok", metadata: { exit: 0 } })).toMatchObject([{ failed: false }]);
  expect(resultsOf({ status: "completed", output: "", metadata: { exit: null } })).toMatchObject([{ failed: true }]);
  expect(resultsOf({ status: "error", error: "no" })).toMatchObject([{ text: "no", failed: true }]);
  expect(
    read(
      opencode("user", [{ type: "compaction" }]),
      opencode("assistant", [{ type: "text", text: "So far" }], { summary: true }),
      opencode("user", [{ type: "text", text: "Continue", synthetic: true }]),
      opencode("assistant", [], { error: { name: "APIError", data: { message: "Overloaded" } } }),
    ),
  ).toMatchObject([
    { kind: "notice", failed: false },
    { kind: "aside", label: "Summary" },
    { kind: "aside", label: "Context" },
    { kind: "notice", text: "Overloaded", failed: true },
  ]);
});

it("takes a Codex message for a person's by where it came from, and a refused patch for a failure", () => {
  const from = (kind) =>
    codex({ ...userItem, internal_chat_message_metadata_passthrough: { content_item_kinds: [kind] } });
  const refused = codex({
    type: "custom_tool_call_output",
    call_id: "c",
    output: "apply_patch verification failed: no",
  });
  expect(read(from("user.text"), from("multi_agent.subagent_notification"), refused)).toMatchObject([
    { kind: "message" },
    { kind: "aside" },
    { kind: "result", failed: true },
  ]);
});

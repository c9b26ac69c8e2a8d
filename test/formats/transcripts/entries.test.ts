import { attachResultsToCalls, hasFailed } from "../../../src/formats/transcripts/entries.js";
import { itemsOfRecord } from "../../../src/formats/transcripts/readers.js";
import { summariseToolInput } from "../../../src/formats/transcripts/tool-summary.js";

const read = (...records) => records.flatMap((record) => itemsOfRecord({ text: JSON.stringify(record) }));
const langChain = (name, kwargs) => ({ lc: 1, type: "constructor", id: ["langchain_core", "messages", name], kwargs });
const claude = (type, content, more = {}) => ({ type, uuid: "u", message: { role: type, content }, ...more });
const codex = (payload, type = "response_item") => ({ timestamp: "2026-01-01T00:00:00Z", type, payload });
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

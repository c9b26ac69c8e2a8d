import { describe, expect, it } from "vitest";
import { CLAUDE_CODE } from "../../../../src/cli/agents/claude/agent.js";
import { CODEX } from "../../../../src/cli/agents/codex/agent.js";
import { findPlace, placesOf } from "../../../../src/cli/agents/core/cut.js";

const line = (uuid: string, type: string, content: unknown, more = {}) =>
  `${JSON.stringify({ uuid, type, sessionId: "s", message: { content }, ...more })}\n`;
const call = (id: string) => line(`call-${id}`, "assistant", [{ type: "tool_use", id, name: "Read", input: {} }]);
const result = (id: string) => line(`result-${id}`, "user", [{ type: "tool_result", tool_use_id: id, content: "" }]);

describe("a conversation is cut", () => {
  const lines = [
    line("first-prompt", "user", "One"),
    ...[call("a"), call("b"), result("a"), result("b")],
    call("never-answered"),
    line("second-prompt", "user", "<command-message>x</command-message>\n<command-name>/x</command-name>"),
    line("reply", "assistant", "Done"),
    `${JSON.stringify({ uuid: "boundary", type: "system", subtype: "compact_boundary", parentUuid: null })}\n`,
    line("summary", "user", "So far", { isCompactSummary: true }),
    line("command", "user", "<command-name>/compact</command-name>\n<command-message>compact</command-message>"),
    line("notice", "user", "<task-notification>Done</task-notification>"),
  ];
  const { places } = placesOf(CLAUDE_CODE, Buffer.from(lines.join("")));
  const linesKept = (wanted: string) => lines.join("").slice(0, findPlace(places, wanted).size).split("\n").length - 1;

  it("only after the results of all open calls, and before a compaction that follows", () => {
    expect(places.map(({ label }) => [label, linesKept(label)])).toEqual([
      ["1", 1],
      ...["1.1", "1.2", "1.3", "1.4"].map((label) => [label, 5]),
      ["1.5", 6],
      ["2", 7],
      ["2.1", 8],
    ]);
  });

  it("at a message's id too, or at a long enough start of it", () => {
    expect([linesKept("call-a"), linesKept("second-p"), findPlace(places, "2").text]).toEqual([5, 7, "/x"]);
    expect(() => findPlace(places, "second")).toThrow("no message");
  });
});

it("lists each call of a message that has several, all with the same cut", () => {
  const calls = ["a", "b"].map((id) => ({ type: "tool_use", id, name: id, input: {} }));
  const transcript = line("both-calls", "assistant", calls) + result("a") + result("b");
  const { places } = placesOf(CLAUDE_CODE, Buffer.from(line("prompt", "user", "One") + transcript));
  expect(places.map(({ kind }) => kind)).toEqual(["prompt", "call", "call", "result", "result"]);
  expect(findPlace(places, "both-cal").size).toBe(places.at(-1).size);
});

it("keeps with a reply of Codex the count of its tokens, which the turn's checkpoint holds too", () => {
  const records = [
    ["response_item", { type: "message", role: "user", content: "One" }],
    ["response_item", { type: "message", role: "assistant", content: "Done" }],
    ["token_usage_record", { usage: { input_tokens: 1 } }],
  ];
  const transcript = records.map(([type, payload]) => `${JSON.stringify({ timestamp: "", type, payload })}\n`).join("");
  expect(findPlace(placesOf(CODEX, Buffer.from(transcript)).places, "1.1").size).toBe(transcript.length);
});

it("knows a rollout from before Codex wrapped its records", () => {
  const record = { id: "early", timestamp: "2025-08-01T00:00:00Z", instructions: null };
  expect(CODEX.transcript.recognises(record)).toBe(true);
  expect(CODEX.transcript.conversationId([{ record, start: 0 }])).toBe("early");
});

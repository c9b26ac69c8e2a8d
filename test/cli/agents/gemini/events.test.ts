import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { readEvent } from "../../../../src/cli/agents/gemini/events.js";
import { newMachine } from "../../harness.js";

it.each([
  ["an answer", "turn-end", [{ type: "user" }, { type: "gemini" }, { type: "info" }]],
  ["the prompt", "failure", [{ type: "gemini" }, { type: "user" }]],
  ["a tool call", "failure", [{ type: "user" }, { type: "gemini", toolCalls: [{}] }]],
])("a turn that ends with %s is a %s", (_, kind, records) => {
  const transcript_path = join(newMachine().root, "session.jsonl");
  writeFileSync(transcript_path, records.map((record) => JSON.stringify(record)).join("\n"));
  expect(readEvent({ hook_event_name: "AfterAgent", session_id: "s", transcript_path })).toMatchObject({ kind });
});

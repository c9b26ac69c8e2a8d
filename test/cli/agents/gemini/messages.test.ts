import { readMessages } from "../../../../src/cli/agents/gemini/messages.js";

const message = (id, type, text, more = {}) => ({ id, timestamp: "2026-01-01", type, content: [{ text }], ...more });
const prompt = (id, text) => message(id, "user", text);
const answer = (id) => message(id, "gemini", "Done.", { model: "gemini" });
const remove = (...removeIds) => ({ $patch: { removeIds } });
const promptsOf = (...records) =>
  [...readMessages(records.map((record, start) => ({ record, start })))].flatMap(({ prompt }) => prompt ?? []);

it("counts no prompt twice when a compaction writes what it keeps again", () => {
  const copies = [prompt("c1", "A summary"), message("c2", "gemini", "Got it."), prompt("c3", "Two")];
  const before = [prompt("1", "One"), answer("2"), prompt("3", "Two"), answer("4")];
  const after = [prompt("5", "Two"), answer("6")];
  expect(promptsOf(...before, ...copies, remove("1", "2", "3", "4"), ...after)).toEqual(["One", "Two", "Two"]);
});

it("keeps an unanswered prompt when only a notice is removed", () => {
  const records = [prompt("1", "One"), answer("2"), message("3", "info", "An update"), prompt("4", "Two")];
  expect(promptsOf(...records, remove("3"))).toEqual(["One", "Two"]);
});

it("takes a hook's context and the agent's own nudge for no prompt", () => {
  const hooked = prompt("1", "<hook_context>It is Monday</hook_context>\n\nOne");
  expect(promptsOf(hooked, answer("2"), prompt("3", "Please continue."), answer("4"))).toEqual(["One"]);
});

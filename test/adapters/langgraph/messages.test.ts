import { isDeepStrictEqual } from "node:util";
import { AIMessage, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { JsonPlusSerializer } from "@langchain/langgraph-checkpoint";
import { expect, test, vi } from "vitest";
import { deserialise, serialise } from "../../../src/adapters/langgraph/layout.js";

const serde = new JsonPlusSerializer();
const text = (bytes) => new TextDecoder().decode(bytes);

function messages() {
  return [
    new SystemMessage({ content: "Be brief.", id: "0" }),
    new HumanMessage({ content: [{ type: "text", text: "Weather? \0\ud83d" }], id: "1" }),
    new AIMessage({ content: "", id: "2", tool_calls: [{ id: "c", name: "weather", args: { city: "Oslo" } }] }),
    new ToolMessage({
      content: "Rain",
      id: "3",
      tool_call_id: "c",
      artifact: { bytes: Uint8Array.of(1), at: new Date(0) },
    }),
  ];
}

/** Checks both directions against the serialiser working on the whole list. */
async function roundTrip(list) {
  const ours = await serialise(serde, list);
  const [, whole] = await serde.dumpsTyped(list);
  expect(text(ours.bytes)).toBe(text(whole));
  const read = await deserialise(serde, ours);
  expect(isDeepStrictEqual(read, await serde.loadsTyped("json", whole))).toBe(true);
  return read;
}

test("a turn serialises and revives only its new message", async () => {
  const list = await deserialise(serde, await serialise(serde, messages().slice(0, 3)));
  const own = new JsonPlusSerializer();
  const [dumps, loads] = [vi.spyOn(own, "dumpsTyped"), vi.spyOn(own, "loadsTyped")];
  expect(await deserialise(own, await serialise(own, [...list, new AIMessage("New")]))).toHaveLength(4);
  expect([dumps.mock.calls.length, loads.mock.calls.length]).toEqual([1, 1]);
});

test.each([
  ["its content", (list) => Object.assign(list[0], { content: "Be long." })],
  ["a block", (list) => Object.assign(list[1].content[0], { text: "Other" })],
  ["a new block", (list) => list[1].content.push({ type: "text", text: "More" })],
  ["a tool call's arguments", (list) => delete list[2].tool_calls[0].args.city],
  ["a new key", (list) => Object.assign(list[2].additional_kwargs, { hidden: undefined })],
  ["a key named __proto__", (list) => Object.assign(list[2], { additional_kwargs: JSON.parse('{"__proto__":1}') })],
  ["its id", (list) => list[2]._updateId("other")],
  ["bytes", (list) => Object.assign(list[3].artifact.bytes, [9])],
  ["a value that JSON lacks", (list) => Object.assign(list[2].additional_kwargs, { big: 1n })],
  ["the order", (list) => list.reverse()],
])("a change in place to %s is saved", async (_, change) => {
  const made = messages();
  for (const list of [made, await roundTrip(made)]) {
    change(list);
    await roundTrip(list);
  }
});

test("changing messages that were written or read changes no later read", async () => {
  const list = messages();
  const stored = await serialise(serde, list);
  const expected = await serde.loadsTyped("json", stored.bytes);
  for (const held of [list, await deserialise(serde, stored)]) {
    held[2].tool_calls[0].args.city = "Rome";
    held[3].artifact.bytes[0] = 9;
  }
  expect(await deserialise(serde, stored)).toEqual(expected);
});

test("a message of a subclass is asked for its JSON every time", async () => {
  let count = 0;
  class Counting extends AIMessage {
    toJSON = () => ({ count: ++count });
  }
  const list = [new Counting("")];
  await serialise(serde, list);
  expect(text((await serialise(serde, list)).bytes)).toBe('[{"count":2}]');
});

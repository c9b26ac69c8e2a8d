import { AIMessage, RemoveMessage } from "@langchain/core/messages";
import { DeltaChannel, messagesDeltaReducer, Overwrite } from "@langchain/langgraph";
import { JsonPlusSerializer } from "@langchain/langgraph-checkpoint";
import fc from "fast-check";
import { messageLines } from "../../../src/formats/langgraph/messages.js";
import { HISTORY_TYPE } from "../../../src/formats/langgraph/parts.js";
import { encodeRecords } from "../../../src/formats/langgraph/records.js";

const serde = new JsonPlusSerializer();
const id = fc.constantFrom("a", "b", "c");
const content = fc.constantFrom("one", "two");
const message = fc.tuple(id, content).map(([id, content]) => new AIMessage({ id, content }));
const item = fc.oneof(
  message,
  fc.record({ id, content, role: fc.constant("user") }),
  fc.constantFrom("a", "b", "__remove_all__").map((id) => new RemoveMessage({ id })),
);
const write = fc.oneof(
  item,
  fc.array(item, { maxLength: 3 }),
  message.map((one) => new Overwrite([one])),
);

it("reads from any writes the lines of the messages that LangGraph makes of them", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(write, { maxLength: 8 }), async (writes) => {
      const channel = new DeltaChannel(messagesDeltaReducer).fromCheckpoint(undefined);
      for (const value of writes) channel.update([value]);
      const records = await Promise.all(
        writes.map(async (value) => ({ task: "t", type: "json", bytes: (await serde.dumpsTyped(value))[1] })),
      );
      const [, snapshot] = await serde.dumpsTyped(writes.length > 0 ? channel.get() : []);
      expect(messageLines(HISTORY_TYPE, encodeRecords(records))).toEqual(messageLines("application/json", snapshot));
    }),
    { seed: 1, numRuns: 200 },
  );
});

it("finds no messages in other values, or in those that it cannot decode", () => {
  const bytes = new TextEncoder().encode("[1,2]");
  expect(messageLines("application/json", bytes)).toBeUndefined();
  expect(messageLines(HISTORY_TYPE, encodeRecords([{ type: "json+aes", bytes }]))).toBeUndefined();
});

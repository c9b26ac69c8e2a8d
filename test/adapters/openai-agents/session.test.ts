import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Agent, Runner } from "@openai/agents-core";
import { assistantMessage, ScriptedModel } from "@openai/agents-core/testing";
import { describe, expect, test } from "vitest";
import { CairnSession } from "../../../src/adapters/openai-agents/index.js";
import { flaky, prose, tap, useOwners } from "../helpers.js";

const { connect } = useOwners();
const items = (...texts) => texts.map((content) => ({ type: "message", role: "user", content }));

/** Each call gives a session that remembers nothing, as in a new process. */
async function processes() {
  const owner = await connect();
  return (options = {}) => new CairnSession({ ...owner, session: "chat", ...options });
}

test("a run's state repeats the history, which is not sent again", async () => {
  const session = await processes();
  await session().addItems(items(...Array.from({ length: 20 }, (_, n) => `${prose(n, 2500)}\n"quoted"`)));
  const wire = tap();
  const mine = session({ fetch: wire.fetch });
  const agent = new Agent({ name: "Greeter", model: new ScriptedModel([[assistantMessage("Hello.")]]) });
  const { state } = await new Runner({ tracingDisabled: true }).run(agent, "Hi", { session: mine });
  wire.reset();
  await mine.saveRunState(state);
  expect(state.toString().length).toBeGreaterThan(50_000);
  expect(wire.sent()).toBeLessThan(6000);
  expect(await session().loadRunState()).toBe(state.toString());
});

test("a later run's state does not send short items again, even from another process", async () => {
  const session = await processes();
  await session().addItems(items(...Array.from({ length: 300 }, (_, n) => prose(n, 100))));
  const wire = tap();
  for (const turn of ["first", "second"]) {
    await session().saveRunState(null);
    const agent = new Agent({ name: "Greeter", model: new ScriptedModel([[assistantMessage("Hello.")]]) });
    const { state } = await new Runner({ tracingDisabled: true }).run(agent, turn, { session: session() });
    wire.reset();
    await session({ fetch: wire.fetch }).saveRunState(state);
    expect(state.toString().length).toBeGreaterThan(40_000);
    expect(await session().loadRunState()).toBe(state.toString());
  }
  expect(wire.sent()).toBeLessThan(4000);
});

test("the runner gives the model the turns that another process ran", async () => {
  const session = await processes();
  const model = new ScriptedModel([[assistantMessage("Hello, Ada.")], [assistantMessage("Ada.")]]);
  const agent = new Agent({ name: "Greeter", model });
  const runner = new Runner({ tracingDisabled: true });
  await runner.run(agent, "I am Ada.", { session: session() });
  await runner.run(agent, "Who am I?", { session: session() });
  const said = ({ content }) => content[0].text ?? content;
  expect(model.lastCall.request.input.map(said)).toEqual(["I am Ada.", "Hello, Ada.", "Who am I?"]);
  expect((await session().getItems(2)).map(said)).toEqual(["Who am I?", "Ada."]);
});

test("a run that stops for approval is resumed in another process, with a token limited to its session", async () => {
  const session = (await processes())();
  const { token } = await session.cairn.tokens.create({ scopes: ["read", "write"], session: "chat" });
  const run = async () => {
    const env = { CAIRN_URL: session.cairn.url, CAIRN_TOKEN: token };
    return JSON.parse(
      (await promisify(execFile)(process.execPath, ["test/adapters/openai-agents/refund-agent.mjs"], { env })).stdout,
    );
  };
  expect(await run()).toEqual({ refunded: [], output: null });
  expect((await session.cairn.sessions.get("chat")).status).toBe("waiting");
  expect(await run()).toEqual({ refunded: [7], output: "Refunded." });
  expect((await session.cairn.sessions.get("chat")).status).toBe("running");
  const types = (await session.getItems()).map(({ type }) => type);
  expect(types).toEqual(["message", "function_call", "function_call_result", "message"]);
  expect(await session.loadRunState()).toBeUndefined();
});

test("items are read from the end, popped, replaced and cleared", async () => {
  const session = await processes();
  const first = session();
  expect(await first.getSessionId()).toBe("chat");
  expect(await first.popItem()).toBeUndefined();
  await session().addItems(items("a", "b", "c"));
  expect(await first.popItem()).toEqual(items("c")[0]);
  expect([await first.getItems(0), await first.getItems(1), await first.getItems(9)]).toEqual([
    [],
    items("b"),
    items("a", "b"),
  ]);
  await session().replaceHistoryWithCompaction(items("summary"));
  expect(await first.getItems()).toEqual(items("summary"));
  await first.clearSession();
  expect(await session().getItems()).toEqual([]);
  await session().addItems(items("anew"));
  expect(await first.getItems()).toEqual(items("anew"));
});

test("bytes, odd text and keys that look like the mark for bytes round-trip", async () => {
  const session = await processes();
  const content = [{ type: "image", image: { data: Uint8Array.of(0, 255, 10) } }, "\0\ud83d\n\u2028"];
  const odd = { role: "user", content, providerData: { $bytes: "text", $$bytes: { $bytes: 1 } } };
  await session().addItems([odd, { role: "user", content: Buffer.from([1]) }]);
  expect(await session().getItems()).toEqual([odd, { role: "user", content: Uint8Array.of(1) }]);
});

test("processes that add and pop at once lose nothing and pop no item twice", async () => {
  const session = await processes();
  const texts = ["a", "b", "c", "d", "e"];
  await Promise.all(texts.map((text) => session().addItems(items(text))));
  const popped = await Promise.all(texts.map(() => session().popItem()));
  expect(popped.map(({ content }) => content).sort()).toEqual(texts);
});

test("a refused request and a lost answer pop one item", async () => {
  const session = await processes();
  await session().addItems(items("a", "b"));
  expect(await session({ fetch: flaky().fetch }).popItem()).toEqual(items("b")[0]);
  expect(await session().getItems()).toEqual(items("a"));
});

test("a turn moves only what is new, in a request each way", async () => {
  const wire = tap();
  const session = (await processes())({ fetch: wire.fetch });
  await session.addItems(items(prose(1, 100_000)));
  wire.reset();
  await session.getItems();
  await session.addItems(items("new"));
  expect(wire.requests).toHaveLength(2);
  expect(wire.sent() + wire.received()).toBeLessThan(3000);
});

describe("a history transaction", () => {
  const append = (operationId, added) => ({ operationId, transaction: { type: "append_items", items: added } });
  const replace = (operationId, expectedSuffix, replacement) => ({
    operationId,
    transaction: { type: "replace_suffix", expectedSuffix, replacement },
  });

  test("is applied once, from any process, even after its checkpoint is gone", async () => {
    const session = await processes();
    await Promise.all([1, 2, 3].map(() => session().applyHistoryTransaction(append("op", items("a")))));
    const { cairn } = session();
    const { id } = await cairn.sessions.latest("chat");
    await session().addItems(items("b"));
    await cairn.checkpoints.delete(id);
    await session().applyHistoryTransaction(append("op", [{ content: "a", role: "user", type: "message" }]));
    expect(await session().getItems()).toEqual(items("a", "b"));
  });

  test("fails and changes nothing if its id was used for another, or its suffix does not match", async () => {
    const session = await processes();
    const first = session();
    await first.applyHistoryTransaction(append("op", items("a")));
    await expect(first.applyHistoryTransaction(append("op", items("b")))).rejects.toThrow(/already applied/);
    const swap = replace("swap", items("a", "b"), items("c"));
    await expect(first.applyHistoryTransaction(swap)).rejects.toThrow(/does not end with/);
    expect(await session().getItems()).toEqual(items("a"));

    await session().addItems(items("b"));
    await first.applyHistoryTransaction(swap);
    expect(await session().getItems()).toEqual(items("c"));
  });

  test("is remembered among the last thousand, so that their part does not grow without end", async () => {
    const session = await processes();
    const handle = session().cairn.session("chat");
    await handle.save({
      operations: Object.fromEntries(Array.from({ length: 1000 }, (_, n) => [`old${n}`, "digest"])),
    });
    for (const _ of ["once", "again"]) await session().applyHistoryTransaction(append("op", items("a")));
    const ids = Object.keys((await handle.load()).parts.operations);
    expect([ids.length, ids[0], await session().getItems()]).toEqual([1000, "old1", items("a")]);
  });

  test("can be applied anew after the session is cleared", async () => {
    const session = await processes();
    const first = session();
    await first.applyHistoryTransaction(append("op", items("a")));
    await session().clearSession();
    await first.applyHistoryTransaction(append("op", items("a")));
    expect(await session().getItems()).toEqual(items("a"));
  });
});

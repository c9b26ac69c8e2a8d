import { Cairn } from "../../../src/client/index.js";
import { tap, useOwners } from "../../adapters/helpers.js";
import { prose } from "../../harness/data.js";

const { server, connect } = useOwners();

test("append starts an array, and then sends only its items, in one request, between other saves too", async () => {
  const [options, network] = [await connect(), tap()];
  const first = prose(1, 50_000);
  await new Cairn(options).session("s").append("history", [first]);
  const session = new Cairn({ ...options, fetch: network.fetch }).session("s");
  await session.append("history", [1, { é: "]" }]);
  await session.save({ state: 1 });
  network.reset();
  await session.append("history", []);
  expect(await session.append("history", [[]], { step: 4 })).toMatchObject({ step: 4 });
  expect([network.requests.length, network.sent() < 1000]).toEqual([2, true]);
  expect((await session.load()).parts).toEqual({ history: [first, 1, { é: "]" }, []], state: 1 });

  await session.save({ history: [] });
  await session.append("history", ["again"]);
  expect((await session.load()).parts.history).toEqual(["again"]);
});

test("items come back equal from a plain, a tagged or another client's array, or are refused", async () => {
  const cairn = new Cairn(await connect());
  const lookalike = { $cairn: "Set", $value: [1] };
  await cairn.checkpoints.save({
    session: "s",
    parts: { spaced: { text: "[ \n]\n", contentType: "application/json" } },
  });
  const session = cairn.session("s");
  await session.save({ plain: [0], tagged: [new Date(0)], object: { a: [] }, text: "[]" });
  for (const name of ["spaced", "plain", "tagged"]) await session.append(name, [lookalike]);
  await session.append("tagged", [new Set([2])]);
  await expect(session.append("plain", [new Date(0)])).rejects.toThrow("it is plain JSON");
  for (const name of ["object", "text"]) await expect(session.append(name, [1])).rejects.toThrow("not a JSON array");
  await expect(session.append("plain", "text")).rejects.toThrow("ordinary array");
  await expect(session.append("plain", [1], { parent: null })).rejects.toThrow("option parent");
  expect((await session.load()).parts).toMatchObject({
    spaced: [lookalike],
    plain: [0, lookalike],
    tagged: [new Date(0), lookalike, new Set([2])],
  });
});

test("an append loses no items: not another writer's, nor those of an expired head, and a repeat adds none", async () => {
  const options = await connect();
  let losesAnswer = false;
  const network = tap(async (_, send) => {
    const response = await send();
    if (losesAnswer) throw new TypeError("fetch failed");
    return response;
  });
  const mine = new Cairn({ ...options, fetch: network.fetch, retries: 0 }).session("s");
  const theirs = new Cairn(options).session("s", { expectedHead: false });
  for (const item of [1, 2]) await mine.append("history", [item]);
  losesAnswer = true;
  await expect(mine.append("history", [3])).rejects.toThrow();
  losesAnswer = false;
  await mine.append("history", [3]);
  await theirs.append("history", [4], { ttlSeconds: 60 });
  await expect(mine.append("history", [5])).rejects.toMatchObject({ code: "HEAD_MOVED" });
  expect((await mine.load()).parts.history).toEqual([1, 2, 3, 4]);

  await server.advance(61);
  await expect(theirs.append("history", [6])).rejects.toThrow("has expired");
});

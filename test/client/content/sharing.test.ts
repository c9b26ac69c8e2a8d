import fc from "fast-check";
import { CopyFinder } from "../../../src/client/content/find-copies.js";
import { Cairn } from "../../../src/client/index.js";
import { tap, useOwners } from "../../adapters/helpers.js";
import { noise, prose } from "../../harness/data.js";

const { server, connect } = useOwners();

const passage = fc.nat(9).map((seed) => Buffer.from(seed === 0 ? "a".repeat(900) : prose(seed, 40 * seed * seed)));
const value = fc.array(fc.oneof(passage, passage, fc.uint8Array()), { maxLength: 8 }).map((all) => Buffer.concat(all));

test("the copies that are found are in order, and equal their sources", () => {
  const isRight = (sources, target, hasBase) => {
    let done = 0;
    const copies = new CopyFinder([...sources, target]).find(target, sources.length, hasBase ? 0 : undefined);
    for (const { source, offset, at, length } of copies) {
      expect(at >= done && length > 0 && offset >= 0 && at + length <= target.length).toBe(true);
      expect(sources[source].subarray(offset, offset + length).equals(target.subarray(at, at + length))).toBe(true);
      done = at + length;
    }
  };
  fc.assert(fc.property(fc.array(value, { minLength: 1, maxLength: 4 }), value, fc.boolean(), isRight), { seed: 1 });
});

test("one long copy wins over the short ones that it covers, also in data that repeats itself", () => {
  const items = [1, 2, 3].map((seed) => noise(seed, 1000));
  for (const all of [Buffer.concat(items), Buffer.alloc(300_000, "ab")]) {
    const target = Buffer.concat([noise(4, 50), all, noise(5, 50)]);
    expect(new CopyFinder([all, ...items.slice(0, 2)]).find(target, 3)).toEqual([
      { source: 0, offset: 0, at: 50, length: all.length },
    ]);
  }
});

test("a list is copied from its last version, not from an older one that has the same wrapping", () => {
  const [wrapping, older, added] = [noise(1, 20), noise(2, 5000), noise(3, 1000)];
  const sources = [Buffer.concat([older, added]), Buffer.concat([wrapping, older])];
  expect(new CopyFinder(sources).find(Buffer.concat([wrapping, older, added]), 2)).toEqual([
    { source: 0, offset: 0, at: 20, length: 6000 },
  ]);
});

test("a handle sends no text twice, in whichever part or namespace it comes back, and after a load too", async () => {
  const [options, network] = [await connect(), tap()];
  const newClient = () => new Cairn({ ...options, fetch: network.fetch });
  const [history, note] = [prose(1, 50_000), prose(2, 20_000)];
  await newClient().session("s").save({ history, state: { history } });
  const cairn = newClient();
  const session = cairn.session("s");
  await session.load();
  await session.save({ history: history + note, draft: `${note}.`, renamed: { history }, state: null });
  await cairn.session("s", { namespace: "helper" }).save({ brief: note });

  expect(network.sent()).toBeLessThan(history.length + note.length + 3000);
  const [{ length }] = await server.sql("SELECT total(length) AS length FROM logs");
  expect(length).toBeLessThan(history.length + note.length + 100);
  expect((await newClient().session("s").load()).parts).toEqual({
    history: history + note,
    draft: `${note}.`,
    renamed: { history },
  });
});

test("bytes whose source has gone are sent after all", async () => {
  const cairn = new Cairn(await connect());
  const text = prose(1, 5000);
  const session = cairn.session("s", { expectedHead: false });
  const first = await session.save({ a: text });
  await cairn.checkpoints.delete(first.id);
  await session.save({ b: `${text}!` });
  expect((await session.load()).parts).toEqual({ b: `${text}!` });
});

import fc from "fast-check";
import { childRow, layOut } from "../../../src/web/tree/layout.js";

/** Node n has parent `parents[n]`. Newest first. */
const tree = (parents) => parents.map((parent, n) => ({ id: `${n}`, parent: parent?.toString() ?? null })).reverse();

it("keeps the head's ancestry in the first lane", () => {
  const layout = layOut(tree([null, 0, 1, 1, 3]), "2");
  expect(layout.rows.map((row) => row.lane)).toEqual([1, 1, 0, 0, 0]);
  expect(childRow(layout, 3)).toBe(2);
  expect(childRow(layout, 0)).toBeUndefined();
});

it("draws a thousand retries of one step in three lanes", () => {
  expect(layOut(tree([null, ...Array(1000).fill(0)]), "1000").lanes).toBe(3);
});

it("draws no line to a deleted parent", () => {
  expect(layOut([{ id: "b", parent: "gone" }], null).rows[0]).toEqual({
    node: expect.anything(),
    lane: 0,
    leadsToHead: false,
  });
});

it("never runs a line through a checkpoint that it does not belong to", () => {
  fc.assert(
    fc.property(fc.array(fc.nat(), { minLength: 1, maxLength: 40, size: "max" }), fc.nat(), (picks, head) => {
      const nodes = tree(picks.map((pick, n) => (n === 0 || pick % 11 === 0 ? null : pick % n)));
      const { rows } = layOut(nodes, `${head % nodes.length}`);
      const crossed = rows.flatMap(({ edge }, row) =>
        edge ? rows.slice(row + 1, edge.row).filter((other) => other.lane === edge.lane) : [],
      );
      expect(crossed).toEqual([]);
    }),
    { seed: 1 },
  );
});

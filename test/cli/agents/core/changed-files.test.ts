import fc from "fast-check";
import { expect, test } from "vitest";
import { differingPaths } from "../../../../src/cli/agents/core/changed-files.js";

test("the paths that differ between two indexes are those added, removed or changed", () => {
  const files = fc.dictionary(fc.constantFrom("a", "aa", "b", "ba", "é", "è"), fc.constantFrom(1, 11));
  const indexOf = (header: string, sizes: Record<string, number>) => {
    const lines = Object.keys(sizes)
      .sort()
      .map((path) => JSON.stringify({ path, size: sizes[path] }));
    return Buffer.from([header, ...lines, ""].join("\n"));
  };
  const holds = fc.property(files, files, (old, now) => {
    const expected = Object.keys({ ...old, ...now }).filter((path) => old[path] !== now[path]);
    expect(new Set(differingPaths(indexOf("{}", old), indexOf('{"git":1}', now)))).toEqual(new Set(expected));
  });
  fc.assert(holds, { seed: 1, numRuns: 2000 });
});

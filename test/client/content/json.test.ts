import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { jsonBytes as write } from "../../../src/client/content/json.js";
import { messages } from "../support.js";

const jsonBytes = (value, previous) => write("state", value, previous).bytes;
const text = (bytes) => Buffer.from(bytes).toString();

function containersIn(value, found = []) {
  const plain = Array.isArray(value) || (value && Object.getPrototypeOf(value) === Object.prototype);
  if (plain && found.push(value)) for (const inner of Object.values(value)) containersIn(inner, found);
  return found;
}

test("after any edits in place, the bytes are exactly those of serialising the whole value", () => {
  const key = fc.constantFrom("a", "b", "0", "1", "7", "__proto__", "toJSON", "$cairn", 'q"\ud83d');
  const odd = fc.constantFrom(undefined, Number.NaN, -0, 0, 1n, new Date(0), new Set([1]));
  const value = fc.oneof(odd, fc.jsonValue({ maxDepth: 2, stringUnit: "binary" }));
  const edit = fc.tuple(fc.nat(), fc.constantFrom("set", "delete", "reverse", "move"), key, value);
  const exact = fc.property(fc.array(edit, { minLength: 8 }), (edits) => {
    const state = { step: 1, inner: { history: [{ a: [1, { b: "é" }] }, { a: [] }, [{}], { b: "x", a: "y" }] } };
    const root = { state, padding: "x".repeat(70_000) };
    let bytes = jsonBytes(root, jsonBytes(root));
    for (const [at, action, name, given] of edits) {
      const containers = containersIn(state);
      const target = containers[at % containers.length];
      const set = (to) =>
        Object.defineProperty(target, name, { value: to, enumerable: true, configurable: true, writable: true });
      const old = Object.getOwnPropertyDescriptor(target, name)?.value;
      if (action === "set") set(given);
      else if (action === "reverse" && Array.isArray(target)) target.reverse();
      else if (delete target[name] && action === "move") set(old);
      const [next, whole] = [write("state", root, bytes), write("state", root)];
      expect([text(next.bytes) === text(whole.bytes), next.tagged]).toEqual([true, whole.tagged]);
      if (!whole.tagged) expect(JSON.parse(text(whole.bytes))).toEqual(root);
      bytes = next.bytes;
    }
  });
  fc.assert(exact, { seed: 4, numRuns: 60 });
});

test("an item whose JSON changes without an edit of its own is serialised again", () => {
  const when = new Date(0);
  const history = [...messages(100), { when }];
  const bytes = jsonBytes(history, jsonBytes(history, jsonBytes(history)));
  when.setTime(1);
  expect(text(jsonBytes(history, bytes))).toBe(text(jsonBytes(history)));
  history[0].self = history;
  expect(() => jsonBytes(history, bytes)).toThrow("circular");
});

test("only new items of a long history are serialised, even after its front is trimmed", () => {
  const state = { history: messages(100) };
  const bytes = jsonBytes(state, jsonBytes(state));
  state.history = [...state.history.slice(5), ...messages(1, 100)];
  const stringify = vi.spyOn(JSON, "stringify");
  const next = jsonBytes(state, bytes);
  const written = stringify.mock.results.reduce((sum, { value }) => sum + value.length, 0);
  stringify.mockRestore();
  expect(written).toBeLessThan(1100);
  expect(text(next)).toBe(JSON.stringify(state));
});

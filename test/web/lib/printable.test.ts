import { legible } from "../../../src/web/lib/printable.js";

it("drops terminal colours, and shows control and reordering characters", () => {
  expect(legible("\u001b[31mred\u001b[0m\0\u202e\n")).toBe("red␀‹U+202E›\n");
});

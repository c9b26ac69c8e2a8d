import { printable } from "../../../src/web/lib/printable.js";

it("drops terminal colours, and shows control and reordering characters", () => {
  expect(printable("\u001b[31mred\u001b[0m\0\u202e\n")).toBe("red␀‹U+202E›\n");
});

import { formatBytes } from "../../../src/formats/text/byte-size.js";

it("shows a size in the largest unit that it fills", () => {
  expect([0, 999, 1500, 999_999, 25e9].map(formatBytes)).toEqual(["0 B", "999 B", "1.5 kB", "1.0 MB", "25 GB"]);
});

import { formatRelative } from "../../../src/web/lib/times.js";

it("shows a time as a rounded distance from now", () => {
  const distances = [-10, -300, 7200, 30 * 86_400].map((s) => formatRelative(new Date(s * 1000).toISOString(), 0));
  expect(distances).toEqual(["just now", "5 min ago", "in 2 h", "in 30 days"]);
});

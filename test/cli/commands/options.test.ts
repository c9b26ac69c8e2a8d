import { describe, expect, it } from "vitest";
import { parseDuration, parseSize } from "../../../src/cli/commands/shared/options.js";

describe("amounts", () => {
  it("reads durations and sizes as people write them", () => {
    expect(["90", "15m", "1.5h", "30D"].map(parseDuration)).toEqual([90, 900, 5400, 2_592_000]);
    expect(["500", "20MB", "1 GiB", "2k"].map(parseSize)).toEqual([500, 20e6, 2 ** 30, 2000]);
  });

  it.each(["", "-1", "soon", "1constructor"])("refuses %j, with an example", (text) => {
    expect(() => parseDuration(text)).toThrow("Write it like");
  });
});

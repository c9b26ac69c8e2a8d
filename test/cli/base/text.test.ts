import { execFileSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { safeJson, safeLine, safeText } from "../../../src/cli/base/text.js";
import { parseDuration, parseSize } from "../../../src/cli/commands/shared/options.js";
import { shellWord } from "../../../src/formats/text/shell.js";

const HOSTILE = "a\u001b]0;title\u0007\u009b2J\u007f\r\n\u202eb\t";

describe("text for a terminal", () => {
  it("shows every control code as an escape", () => {
    expect(safeLine(HOSTILE)).toBe("a\\u001b]0;title\\u0007\\u009b2J\\u007f\\r\\n\\u202eb\\t");
    expect(safeText(HOSTILE)).toBe("a\\u001b]0;title\\u0007\\u009b2J\\u007f\\r\n\\u202eb\t");
  });

  it("keeps JSON's value while hiding its control codes", () => {
    const json = safeJson({ [HOSTILE]: HOSTILE }, 2);
    expect(json).toMatch(/^[ -~\n]*$/);
    expect(JSON.parse(json)).toEqual({ [HOSTILE]: HOSTILE });
  });

  it("quotes a word so that a shell gives it back", () => {
    const words = ["plain", "", "it's $HOME `id`", "a b\nc", "~", "*", "新聞"];
    const echoed = execFileSync("sh", ["-c", `printf '%s\\0' ${words.map(shellWord).join(" ")}`]);
    expect(echoed.toString().split("\0").slice(0, -1)).toEqual(words);
  });
});

describe("amounts", () => {
  it("reads durations and sizes as people write them", () => {
    expect(["90", "15m", "1.5h", "30D"].map(parseDuration)).toEqual([90, 900, 5400, 2_592_000]);
    expect(["500", "20MB", "1 GiB", "2k"].map(parseSize)).toEqual([500, 20e6, 2 ** 30, 2000]);
  });

  it.each(["", "-1", "soon", "1constructor"])("refuses %j, with an example", (text) => {
    expect(() => parseDuration(text)).toThrow("Write it like");
  });
});

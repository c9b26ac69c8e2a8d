import { execFileSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { safeJson, safeLine, safeText } from "../../../src/cli/base/text.js";
import { parseExact } from "../../../src/formats/text/exact-numbers.js";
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

  it("prints a long number in JSON as a number, with its digits", () => {
    const json = '{"id":1234567890123456789,"list":[1e400,"1234567890123456789"]}';
    expect(safeJson(parseExact(json))).toBe(json);
  });

  it("quotes a word so that a shell gives it back", () => {
    const words = ["plain", "", "it's $HOME `id`", "a b\nc", "~", "*", "新聞"];
    const echoed = execFileSync("sh", ["-c", `printf '%s\\0' ${words.map(shellWord).join(" ")}`]);
    expect(echoed.toString().split("\0").slice(0, -1)).toEqual(words);
  });
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { addRedacted, type RedactedCopy } from "../../../../src/cli/agents/core/redacted-copy.js";
import { Copies } from "../../../../src/cli/agents/queue/copies.js";
import { SecretFinder } from "../../../../src/cli/secrets/finder.js";
import { Redactor } from "../../../../src/cli/secrets/redact.js";
import { newMachine } from "../../harness.js";

const [FIRST, SECOND] = ["kq83Lm2xVw71Zp0d", "Zp0dVw71kq83Lm2y"];
const held = (value: string, more = {}) => ({ name: "KEY", label: "KEY", value, certainty: "sure", ...more });

/** `copy` copies a transcript as the next hook would, and gives the copy's text and the text that was searched. */
function setUp() {
  const folder = newMachine().folder("copies");
  const copies = new Copies(folder);
  let last: RedactedCopy;
  function copy(text: string, secrets = [held(FIRST)]) {
    const redactor = new Redactor(new SecretFinder(secrets));
    const search = vi.spyOn(redactor, "bytes");
    last = addRedacted(copies, () => text.match(/.{1,7}/gs).map((chunk) => Buffer.from(chunk)), redactor, last);
    return { text: Buffer.concat([...copies.read(last)]).toString(), searched: search.mock.calls.join("") };
  }
  return { copy, damage: () => writeFileSync(join(folder, last.file), "x".repeat(last.size)) };
}

it("searches only the new lines of a transcript that has grown", () => {
  const { copy } = setUp();
  copy(`a ${FIRST}\n`);
  const grown = `a ${FIRST}\nb ${FIRST}\n`;
  expect(copy(grown)).toEqual({ text: "a [REDACTED: KEY]\nb [REDACTED: KEY]\n", searched: `b ${FIRST}\n` });
  expect(copy(grown).searched).toBe("");
});

it("searches earlier lines again for a secret that has become known, or has got another name", () => {
  const { copy } = setUp();
  const text = `${SECOND} PASS=cat\n`;
  const short = (name: string) => held("cat", { name, certainty: "short" });
  expect(copy(text).text).toBe(text);
  expect(copy(text, [held(SECOND), short("PIN")]).text).toBe("[REDACTED: KEY] PASS=cat\n");
  expect(copy(text, [held(SECOND), short("PIN"), short("PASS")]).text).toBe("[REDACTED: KEY] PASS=[REDACTED: KEY]\n");
});

it("finds a secret of which the last copy had only the start", () => {
  const { copy } = setUp();
  copy(`a\n${FIRST.slice(0, 5)}`);
  expect(copy(`a\n${FIRST}\n`).text).toBe("a\n[REDACTED: KEY]\n");
});

it("starts afresh if the transcript was rewritten or shortened, or the last copy is damaged", () => {
  const { copy, damage } = setUp();
  for (const text of ["a\nb\n", "a\nB\nc\n", "a\n"]) expect(copy(text).text).toBe(text);
  damage();
  expect(copy("a\nd\n").text).toBe("a\nd\n");
});

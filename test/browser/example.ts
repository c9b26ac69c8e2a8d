import { workspaceParts } from "./workspace.js";

/** An invented run of a coding agent, for the tests and the README's picture. */
export const EXAMPLE = "fix-invoice-rounding";

const total = (body) => `import type { Line } from "./line.js";

/** An invoice's total, in cents. */
export function total(lines: Line[], taxRate: number): number {
${body}
}
`;
const PER_LINE = "  return lines.reduce((sum, line) => sum + Math.round(line.cents * (1 + taxRate)), 0);";
const FLOORED = "  return lines.reduce((sum, line) => sum + Math.floor(line.cents * (1 + taxRate)), 0);";
const ONCE =
  "  const net = lines.reduce((sum, line) => sum + line.cents, 0);\n  return Math.round(net * (1 + taxRate));";
const SIGNED = ONCE.replace("Math.round(", "roundHalfAway(");
const FAILURE = `FAIL  test/refund.test.ts > a full refund cancels its invoice
AssertionError: expected 1 to be 0
  at test/refund.test.ts:18:42

Tests  1 failed | 41 passed (42)`;

let calls = 0;
const entry = (type, content) =>
  `${JSON.stringify({ type, sessionId: "example", message: { role: type, content } })}\n`;
const user = (text) => entry("user", text);
const say = (text) => entry("assistant", [{ type: "text", text }]);
function tool(name, input, content, failed = false) {
  const id = `call-${++calls}`;
  const result = { type: "tool_result", tool_use_id: id, content, is_error: failed };
  return entry("assistant", [{ type: "tool_use", id, name, input }]) + entry("user", [result]);
}
const read = (path) => tool("Read", { file_path: path }, "(the file)");
const edit = (from, to) => tool("Edit", { file_path: "src/total.ts", old_string: from, new_string: to }, "Edited.");
const test = (output, failed = false) => tool("Bash", { command: "npm test" }, output, failed);

/** Each step follows the one before, unless `after` names another. */
const STEPS = [
  {
    name: "Start",
    tags: ["baseline"],
    pinned: true,
    records: [user("Invoice 1042 is a cent more than the bank charged. Find out why and fix it.")],
  },
  {
    name: "Read the billing code",
    records: [tool("Grep", { pattern: "Math.round" }, "src/total.ts:5"), read("src/total.ts")],
  },
  {
    name: "Reproduce the wrong total",
    records: [say("Tax is rounded on **every line**, so the errors add up."), test("expected 3571 to be 3570", true)],
  },
  { name: "Round each line down", code: FLOORED, records: [edit(PER_LINE, FLOORED)] },
  { name: "Totals now a cent short", errors: 1, records: [test("Tests  6 failed | 36 passed (42)", true)] },
  { name: "Read the tax rules", after: 3, records: [read("docs/tax.md")] },
  {
    name: "Round once, on the sum",
    code: ONCE,
    pinned: true,
    records: [
      say(
        "`docs/tax.md` says that tax is due on the invoice as a whole. I will add up the lines first and round once.",
      ),
      edit(PER_LINE, ONCE),
    ],
  },
  {
    name: "Add a test for invoice 1042",
    records: [
      tool("Write", { file_path: "test/total.test.ts" }, "Written."),
      tool("Bash", { command: "npm test -- total" }, "Tests  9 passed (9)"),
      say("Invoice 1042 now comes to 35.70, the same as the bank."),
    ],
  },
  {
    name: "Run the whole suite",
    errors: 1,
    records: [
      user("Good. Does everything else still pass?"),
      test(FAILURE, true),
      read("src/refund.ts"),
      say(
        "One does not. A refund is a negative invoice, and `Math.round` takes −0.5 up to 0 but 0.5 up to 1, so the two no longer cancel. Halves should round away from zero.",
      ),
    ],
  },
  { name: "Special-case refunds", records: [read("src/refund.ts")] },
  { name: "Round halves away from zero", after: 9, code: SIGNED, records: [edit(ONCE, SIGNED)] },
  {
    name: "Refund path duplicated",
    after: 10,
    records: [say("This copies the rule into a second place. I will drop it.")],
  },
  { name: "All tests pass", after: 11, tags: ["green"], records: [test("Tests  42 passed (42)")] },
  { name: "Check last year's invoices", records: [tool("Bash", { command: "npm run audit" }, "0 differences")] },
  { name: "Update the changelog", records: [tool("Edit", { file_path: "CHANGELOG.md" }, "Edited.")] },
  {
    name: "Ready for review",
    records: [say("Totals are rounded once, with halves away from zero. All 42 tests pass.")],
  },
];

/** Saves the example, with a fork and a few other sessions. Returns its checkpoints, from #1 at index 1. */
export async function saveExample(cairn, beforeEach = () => {}) {
  await cairn.sessions.put("nightly-triage", { agent: "triage-bot", status: "failed" });
  await cairn.checkpoints.save({
    session: "nightly-triage",
    ttlSeconds: 2 * 86_400,
    parts: { state: { json: { open: 12 } } },
  });
  await cairn.sessions.put(EXAMPLE, { agent: "claude-code" });

  const saved = [undefined];
  const snapshots = [{ history: "", code: PER_LINE }];
  for (const { name, tags, pinned, errors, records, code, after = saved.length - 1 } of STEPS) {
    await beforeEach();
    const snapshot = { history: snapshots[after].history + records.join(""), code: code ?? snapshots[after].code };
    const state = {
      phase: errors ? "blocked" : "working",
      invoice: { id: 1042, cents: [1000, 1000, 1000] },
      last: name,
    };
    const files = {
      "README.md": "# Billing\n",
      "docs/tax.md": "Tax is due on the whole invoice.\n",
      "src/total.ts": total(snapshot.code),
    };
    const parts = {
      history: { text: snapshot.history, contentType: "application/x-ndjson" },
      state: { json: state },
      ...workspaceParts(files, { git: { branch: "fix-rounding" }, skipped: [{ path: ".env", reason: "secret" }] }),
    };
    const metadata = { agentSessionId: "example", errors: errors ? { Bash: errors } : {} };
    saved.push(
      await cairn.checkpoints.save({ session: EXAMPLE, parent: saved[after]?.id, name, tags, pinned, metadata, parts }),
    );
    snapshots.push(snapshot);
  }
  await cairn.checkpoints.fork(saved[7].id, { session: "try-decimal-library" });
  await cairn.sessions.put(EXAMPLE, { status: "completed" });
  return saved;
}

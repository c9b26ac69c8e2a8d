import { afterEach, describe, expect, it, vi } from "vitest";
import { CLAUDE_CODE } from "../../../../src/cli/agents/claude/agent.js";
import { projectName, transcriptPath } from "../../../../src/cli/agents/claude/paths.js";
import { triggerOf } from "../../../../src/cli/agents/core/event.js";
import { isDestructive } from "../../../../src/cli/agents/core/shell-commands.js";
import { readTurn } from "../../../../src/cli/agents/core/turn.js";

afterEach(() => vi.unstubAllEnvs());

describe("where transcripts lie", () => {
  it("names a project's folder as Claude Code does", () => {
    expect(["/w/my_app.v2", "/w/新聞", "/w/😀"].map(projectName)).toEqual(["-w-my-app-v2", "-w---", "-w---"]);
    expect(projectName(`/${"a".repeat(250)}`)).toBe(`-${"a".repeat(199)}-feo44x`);
  });

  it("takes a fixed name only together with a config folder", () => {
    vi.stubEnv("HOME", "/h").stubEnv("CLAUDE_CONFIG_DIR", "").stubEnv("CLAUDE_CODE_PROJECT_DIR_NAME", "fixed");
    expect(transcriptPath("/w", "id")).toBe("/h/.claude/projects/-w/id.jsonl");
    vi.stubEnv("CLAUDE_CONFIG_DIR", "/c");
    expect(transcriptPath("/w", "id")).toBe("/c/projects/fixed/id.jsonl");
  });
});

describe("shell commands", () => {
  it("knows those that destroy", () => {
    const destructive = [
      ...["rm -rf x", "cd a && sudo /bin/rm b", "ls | xargs rm", "sh -c 'rm x'", "mv a b", "sed -i s/a/b/ f"],
      ...["git reset --hard", "git -C x clean -fd", "git checkout -- .", "git push --force", "git branch -D x"],
      ...["find . -name '*.o' -delete", 'psql -c "DROP TABLE t"'],
    ];
    const harmless = ["ls", "git status", "npm run format", "docker run --rm x", "cat rm.txt", "sed -n 1p f"];
    expect([...destructive, ...harmless].filter(isDestructive)).toEqual(destructive);
  });

  it("knows a test run, and whether it passed", () => {
    const runs = [
      ...["npm test", "cd a && CI=1 pnpm run test:unit", "npx vitest run", "uv run python -m pytest -q", "node --test"],
      ...["go test ./...", "cargo test 2>&1 | tail", "./gradlew clean test", "make -j4 check", ".venv/bin/pytest"],
    ];
    const others = ["cat jest.config.js", "npm i vitest", "test -f x", "grep pytest x", "make build"];
    const passes = (command, response = { stdout: "12 passed, 0 failed" }) => {
      const call = { tool_name: "Bash", tool_input: { command }, tool_response: response };
      const event = CLAUDE_CODE.hooks.readEvent({ session_id: "id", hook_event_name: "PostToolUse", ...call });
      return triggerOf(event) === "tests-passed";
    };
    expect([...runs, ...others].filter((command) => passes(command))).toEqual(runs);
    const failures = [
      { stdout: "\u001b[31m1 failed" },
      { stderr: "--- FAIL: TestX" },
      { interrupted: true },
      { exitCode: 1 },
    ];
    expect(failures.filter((response) => passes("npm test", response))).toEqual([]);
    const blank = "\n".repeat(99_000);
    expect(passes(`cd a &&${blank}cd b &&\n  npm test`, { stdout: `${blank}ok` })).toBe(true);
    expect(passes("npm test", { stdout: `${blank}ok\n  FAIL a.test.ts` })).toBe(false);
  });
});

describe("a turn", () => {
  const user = (content, extra = {}) => ({ type: "user", message: { content }, ...extra });
  const assistant = (id, block, output_tokens) => ({
    type: "assistant",
    message: { id, content: [block], usage: { output_tokens } },
  });
  const lines = (...entries) => Buffer.from(entries.map((entry) => `${JSON.stringify(entry)}\r\n`).join(""));

  it("starts at what the user typed, and counts a message of several lines once", () => {
    const transcript = lines(
      user("First"),
      user([{ type: "text", text: "Second\u2028line" }]),
      assistant("a", { type: "thinking" }, 3),
      assistant("a", { type: "tool_use", id: "t", name: "__proto__" }, 40),
      user([{ type: "tool_result", tool_use_id: "t" }]),
      user("Summary", { isCompactSummary: true }),
      user("Caveat", { isMeta: true }),
      user("A subagent's", { isSidechain: true }),
      user("[Request interrupted by user]"),
      null,
      assistant("b", { type: "text", text: "Done" }, 2),
    );
    const turn = readTurn(CLAUDE_CODE, () => [transcript.subarray(0, 70), transcript.subarray(70)]);
    expect(turn).toMatchObject({ number: 2, prompt: "Second\u2028line", reply: "Done", tokens: { output: 42 } });
    expect([...turn.tools]).toEqual([["__proto__", 1]]);
    expect(readTurn(CLAUDE_CODE, (offset) => [transcript.subarray(offset)], turn)).toEqual(turn);
  });
});

it("changes the path of a long result wherever it is quoted, but not in signed thinking", () => {
  const [old, present] = ["/old home/.claude/projects/-a/id", '/new "$&" home/projects/-b/id'];
  const rewrite = CLAUDE_CODE.resume.rewriter({ id: "id", project: "/b" }, `${present}.jsonl`);
  const thinking = { thinking: `See ${old}/tool-results/1.txt`, signature: "s" };
  const records = (folder: string) => [
    { text: `Full output saved to: ${folder}/tool-results/1.txt\n` },
    { command: `ls /tmp; grep x '${folder}/tool-results/1.txt'` },
    thinking,
  ];
  expect(records(old).map((record) => JSON.parse(rewrite(JSON.stringify(record))))).toEqual(records(present));
});

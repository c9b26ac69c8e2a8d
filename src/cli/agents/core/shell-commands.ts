const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join("|"), "m");
/**
 * Matches where a program's name could start, also after a path. It is loose on purpose: a wrong match only costs one
 * more checkpoint.
 */
const PROGRAM = String.raw`(?<![\w.=-])`;
const ARGUMENTS = String.raw`[^\n;&|]{0,500}?`;
const END = String.raw`(?![\w./-])`;

const DESTRUCTIVE = anyOf(
  String.raw`${PROGRAM}(rm|rmdir|unlink|shred|truncate|mv|rimraf|dd|mkfs[.\w]*)${END}`,
  String.raw`${PROGRAM}git\s${ARGUMENTS}\b(reset|clean|checkout|restore|rebase|stash|filter-branch|filter-repo)${END}`,
  String.raw`${PROGRAM}git\s${ARGUMENTS}\s(--force|--force-with-lease|--discard-changes|--amend|--abort|-f|-D)${END}`,
  String.raw`${PROGRAM}(find|rsync)\s${ARGUMENTS}\s--?delete\b`,
  String.raw`${PROGRAM}(sed|perl)\s(${ARGUMENTS}\s)?(-[a-zA-Z]*i|--in-place)`,
  String.raw`${PROGRAM}(chmod|chown)\s${ARGUMENTS}-R`,
  String.raw`\b(DROP|TRUNCATE|drop|truncate)\s+(TABLE|DATABASE|SCHEMA|table|database|schema)\b`,
);

/**
 * Matches the start of a command, with any variables and wrappers such as `npx`. A test runner counts only in this
 * position, so that `cat jest.config.js` and `npm i vitest` are not taken for test runs.
 */
const RUN = String.raw`(^|[;&|(])[ \t]*(\w+=\S*\s+|(time|npx|bunx|timeout\s+\S+|python[\d.]*\s+-m|(uv|poetry|pipenv)\s+run|(bundle|pnpm|npm)\s+exec|pnpm|yarn)\s+){0,8}(\S{0,200}/)?`;
const TEST_RUN = new RegExp(
  `${RUN}(${[
    String.raw`(npm|pnpm|yarn|bun|deno)\s+(run\s+|task\s+)?(t|test(:\S+)?)`,
    "vitest|jest|mocha|ava|pytest|unittest|tox|nox|rspec|phpunit|ctest",
    String.raw`(go|cargo|dotnet|swift|mix|flutter|dart|bazel|playwright|rake|rails|sbt|stack|cabal)\s+(test|nextest)`,
    String.raw`(make|just|task|mise|mvnw?|gradlew?)\s(${ARGUMENTS}\s)?(test|tests|check|verify)(:\S+)?`,
    String.raw`node\s+--test`,
  ].join("|")})${END}`,
  "m",
);
/** Matches a failure in a test runner's output. The exit status is not enough, because a pipe into `tail` hides it. */
const TEST_FAILURE =
  /\b[1-9]\d* (failed|failing|failures?)\b|^[^\w\n\r]*FAIL(ED)?\b|^# fail [1-9]|BUILD FAIL|npm (ERR!|error)/m;

export const isDestructive = (command: string): boolean => DESTRUCTIVE.test(command);

export const isTestRun = (command: string): boolean => TEST_RUN.test(command);

/** Whether a test runner's output, with or without colours, reports a failure. */
export const reportsTestFailure = (output: string): boolean =>
  TEST_FAILURE.test(output.replace(/\p{Cc}\[[\d;]*m/gu, ""));

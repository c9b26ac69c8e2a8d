import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { button, jsonl, link, pane, row, shows, useBrowser } from "./harness.js";

const { open, newUser } = useBrowser();

const LONG = "word ".repeat(600);
const fields = (value) => Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`field${n}`, value]));
/** What each file holds in the first checkpoint and in the second. It is saved both in the workspace and as a part. */
const FILES = {
  "value.json": [1, 2].map((n) => JSON.stringify({ near: `${LONG.slice(0, 1500)}${n}`, far: `${LONG}end ${n}` })),
  "edited.jsonl": [1, 2].map((n) => jsonl({ role: "user", content: `${LONG}${LONG}end ${n}` })),
  "wide.txt": [`${LONG}alpha\n`, `${LONG}omega\n`],
  "crlf.txt": ["one\ntwo\n", "one\r\ntwo\r\n"],
  "latin.txt": ["café\n", "cafè\n"].map((text) => Buffer.from(text, "latin1")),
  "mark.txt": ["text\n", "\uFEFFtext\n"],
  "mark.json": ['{"a":1}', '\uFEFF{"a":1}'],
  "small.jsonl": [1, 2].map((n) => jsonl({ role: "user", content: `Choice ${n}`, ...fields(n) })),
  "context.txt": [1, 2].map((n) => `${LONG}\nline ${n}\n`),
};

let user: Awaited<ReturnType<typeof newUser>>;
let machine: ReturnType<typeof user.machine>;
let ids: string[];
const compare = () => user.visit({ session: "run", at: ids[1], from: ids[0] });
const part = (page, name) =>
  page.locator(".card", { has: page.locator(".card-title").getByText(name, { exact: true }) });
async function file(page, name) {
  const change = page.locator(".file-change", { has: page.getByText(name, { exact: true }) });
  await change.locator("summary").click();
  return change;
}
const marks = (scope) => expect.poll(() => scope.locator("mark").allInnerTexts());

// The CLI's machine lasts for one test, so this cannot be `beforeAll`.
beforeEach(async () => {
  if (ids) return;
  user = await newUser();
  machine = user.machine();
  const project = machine.folder("project");
  for (const side of [0, 1]) {
    for (const [name, sides] of Object.entries(FILES)) writeFileSync(join(project, name), sides[side]);
    writeFileSync(join(project, "data.csv"), "1,2\n".repeat(side === 0 ? 10 : 50_000));
    const parts = Object.keys(FILES).flatMap((name) => ["--part", `${name}=project/${name}`]);
    await machine.ok(["save", "--session", "run", "--workspace", "project", "--max-file-size", "100kb", ...parts]);
  }
  ids = (await user.cairn.checkpoints.list({ session: "run", order: "asc" }).toArray()).map(({ id }) => id);
});

it("says that a file was left out, and why, as the CLI's diff does", async () => {
  const page = await compare();
  await shows(
    await file(page, "data.csv"),
    "data.csv left out The later checkpoint left it out, because it is too large",
  );
  expect((await user.machine().ok(["diff", ...ids])).stdout).toContain("left out  data.csv (too-large)");
  await button(page, "Stop comparing").click();
  await link(page, "files").click();
  await shows(page.getByRole("link", { name: "data.csv" }), "left out");
});

it("shows where long values and lines differ", async () => {
  const page = await compare();
  await marks(part(page, "value.json")).toEqual(["1", "2", "1", "2"]);
  await marks(part(page, "edited.jsonl")).toEqual(["1", "2"]);
  await marks(part(page, "wide.txt")).toEqual(["alph", "omeg"]);
  await marks(await file(page, "wide.txt")).toEqual(["alph", "omeg"]);
});

it("shows a difference of line ends, of encoding or of a byte-order mark", async () => {
  const page = await compare();
  await marks(part(page, "crlf.txt")).toEqual(["␍", "␍"]);
  await shows(await file(page, "crlf.txt"), "Its line ends changed from LF to CRLF. Its text is otherwise the same.");
  await shows(part(page, "latin.txt"), "-café +cafè");
  await shows(await file(page, "latin.txt"), "Read as Latin-1 (not UTF-8). @@ line 1 -café +cafè");
  await marks(part(page, "mark.txt")).toEqual(["‹U+FEFF›"]);
  await shows(part(page, "mark.json"), "from UTF-8 to UTF-8 with a byte-order mark");
  await shows(await file(page, "mark.txt"), "from UTF-8 to UTF-8 with a byte-order mark");
});

it("gives no warning of missing changes when all are listed", async () => {
  const page = await compare();
  await shows(part(page, "small.jsonl"), "Only in #1 User Choice 1 Only in #2 User Choice 2");
  await shows(part(page, "context.txt"), "-line 1 +line 2");
  expect(await pane(page).innerText()).not.toMatch(/Not every change|are listed/);
  expect((await user.cairn.checkpoints.diff(ids[0], ids[1])).truncated).toBe(false);
});

it("takes a short text as this session's name, and asks before taking it as the start of an id", async () => {
  const other = await user.cairn.checkpoints.save({ session: "other" });
  const letter = other.id.slice(0, 3);
  const page = await compare();
  const setBase = async () => {
    await page.getByLabel("Base checkpoint").fill(letter);
    await button(page, "Set base").click();
  };
  await setBase();
  await shows(page.getByRole("alert"), "Which do you mean?");
  await page.getByRole("link", { name: "other #1" }).click();
  await shows(pane(page).getByRole("heading").first(), "other #1");
  await user.cairn.checkpoints.update(ids[0], { name: letter });
  await setBase();
  await shows(row(page, 1), "base");
});

it("shows the reader of a share no path of the sender's machine", async () => {
  const { secret } = await user.cairn.shares.create({ checkpoint: ids[1] });
  expect((await user.cairn.checkpoints.get(ids[1])).volumes[0].mountPath).toContain(machine.root);
  const guest = await open(`#share=${secret}&tab=details`);
  await shows(guest.getByRole("main"), "driver");
  expect(await guest.locator("body").innerText()).not.toMatch(new RegExp(`mountPath|${machine.root}`));
});

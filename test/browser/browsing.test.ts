import { EXAMPLE, saveExample } from "./example.js";
import { button, expectAccessible, link, PHONE, pane, row, selectedRow, shows, useBrowser } from "./harness.js";

const { newUser } = useBrowser();
let user: Awaited<ReturnType<typeof newUser>>;
let saved: Awaited<ReturnType<typeof saveExample>>;
beforeAll(async () => {
  user = await newUser();
  saved = await saveExample(user.cairn);
});
const visit = (sequence, fields = {}, options = {}) =>
  user.visit({ session: EXAMPLE, at: saved[sequence].id, ...fields }, options);

it("lists sessions, and finds them by text and by status", async () => {
  const page = await user.visit();
  const names = () => page.getByRole("rowheader").getByRole("link").allInnerTexts();
  await shows(page.getByRole("row", { name: "claude-code completed" }), `${EXAMPLE} claude-code completed just now 16`);
  await shows(page.getByRole("row", { name: "nightly-triage" }), "11 B in 2 days");
  await page.getByLabel("Search sessions").fill("TRIAGE-bot");
  await expect.poll(names).toEqual(["nightly-triage"]);
  await page.getByRole("link", { name: "completed" }).click();
  await shows(page.getByRole("main"), "No session matches");
  await page.goBack();
  await page.reload();
  await expect.poll(names).toEqual(["nightly-triage"]);
});

it("draws the tree, with its head, pins, tags, errors and forks", async () => {
  const page = await user.visit({ session: EXAMPLE });
  await shows(selectedRow(page), "#16 Ready for review head");
  await shows(row(page, 1), "pinned baseline");
  await shows(row(page, 9), "1 error");
  await shows(row(page, 7), "1 fork");
  const dotsIn = (lane) => page.locator(`.graph .lane-${lane} .dot`).count();
  expect([await dotsIn(0), await dotsIn(1)]).toEqual([12, 4]);
  await row(page, 7).click();
  await link(pane(page), "try-decimal-library").click();
  await link(page, EXAMPLE).click();
  await shows(selectedRow(page), "#7 ");
});

it("steps by keyboard, and a reload returns to the same checkpoint", async () => {
  const page = await visit(12);
  await shows(selectedRow(page), "#12 ");
  await page.getByRole("listbox").focus();
  const steps = [
    ["ArrowLeft", 10],
    ["ArrowDown", 9],
    ["ArrowRight", 11],
    ["End", 1],
    ["h", 16],
    ["j", 15],
  ];
  for (const [key, sequence] of steps) {
    await page.keyboard.press(key);
    await shows(pane(page).getByRole("heading").first(), `#${sequence} `);
  }
  expect(await page.getByRole("listbox").getAttribute("aria-activedescendant")).toBe(
    await row(page, 15).getAttribute("id"),
  );
  await expect.poll(() => page.url()).toContain(saved[15].id);
  await page.reload();
  await shows(selectedRow(page), "#15 ");
});

it("marks what is new in a conversation, and leads to the failed call", async () => {
  const page = await visit(9);
  await button(page, "4 new").waitFor();
  await shows(page.locator(".entry.new").first(), "Does everything else still pass?");
  await button(page, "2 failed").click();
  await shows(page.locator(".entry[aria-current]"), "AssertionError: expected 1 to be 0");
});

it("names a step's errors", async () => {
  await shows(pane(await visit(9)), "Errors in this step: Bash");
});

it("shows state as a folding tree", async () => {
  const page = await visit(9, { tab: "state" });
  await shows(pane(page), 'phase "blocked" invoice 2 fields id 1042');
  await page.locator("summary", { hasText: "invoice" }).click();
  await expect.poll(() => page.locator(".json-number").count()).toBe(0);
});

it("shows a workspace's files, and what changed in them", async () => {
  const page = await visit(7, { tab: "files" });
  await shows(page.locator("ins").last(), "Math.round(net * (1 + taxRate))");
  await page.getByLabel("Filter files").fill("tax");
  await page.getByRole("navigation", { name: "Files" }).getByRole("link").click();
  await shows(pane(page), "Tax is due on the whole invoice.");
  await page.getByText("1 file left out").click();
  await shows(pane(page), ".env: it looks like a secret");
});

it("copies the line that resumes here", async () => {
  const page = await visit(7, {}, { permissions: ["clipboard-read", "clipboard-write"] });
  await button(page, "Copy the command that resumes here").click();
  const { id } = saved[7];
  await expect
    .poll(() => page.evaluate(() => navigator.clipboard.readText()))
    .toBe(`cairn resume ${id} --workspace files-${id.slice(0, 6)}`);
});

it("charts bytes saved against bytes stored, and lists what expires soon", async () => {
  const page = await user.visit({ usage: "" });
  await shows(page.getByRole("row", { name: "nightly-triage" }), "in 2 days");
  const width = async (kind) => (await page.locator(`.chart-bar.${kind}`).boundingBox()).width;
  const { logicalBytes, storedBytes } = await user.cairn.usage();
  expect((await width("stored")) / (await width("saved"))).toBeCloseTo(storedBytes / logicalBytes, 2);
});

it("says what to do about a session or checkpoint that is gone", async () => {
  await shows((await user.visit({ session: "nothing" })).locator("#app"), "There is no such session");
  const page = await visit(1, { at: "nothing" });
  await link(page, "Go to the head").click();
  await shows(selectedRow(page), "#16 ");
});

it.each([
  ["in light colours", { colorScheme: "light" }],
  ["in dark colours on a phone", { colorScheme: "dark", ...PHONE }],
])("has no fault of accessibility in any view, %s", async (_, options) => {
  const page = await user.visit({}, options);
  const check = async (sign) => {
    await sign.first().waitFor();
    await expectAccessible(page);
  };
  await check(link(page, EXAMPLE));
  await link(page, "Usage").click();
  await check(link(page, "nightly-triage"));
  await link(page, "Sessions").click();
  await link(page, EXAMPLE).click();
  await check(row(page, 9));
  await row(page, 9).click();
  await page.getByLabel("Search the conversation").fill("refund");
  await page.keyboard.press("Enter");
  await check(page.getByText("First saved in"));
  expect(await page.getByRole("listbox").isVisible()).toBe(!options.viewport);
  for (const [tab, sign] of [
    ["state", ".json"],
    ["files", ".file-list"],
    ["details", ".details"],
  ]) {
    await link(page, tab).click();
    await check(page.locator(sign));
  }
  for (const [action, sign] of [
    ["Fork", "textarea"],
    ["Share", "dialog select"],
    ["Delete", "dialog .danger:enabled"],
  ]) {
    await button(page, action).click();
    await check(page.locator(sign));
    await page.keyboard.press("Escape");
  }
  await button(page, "Compare").click();
  await check(page.locator(".only-in"));
  await button(page, "Sign out").click();
  await check(page.getByLabel("Token"));
});

it("returns from a checkpoint to the tree on a phone", async () => {
  const page = await visit(9, {}, PHONE);
  await link(page, "All checkpoints").click();
  await row(page, 9).waitFor();
  expect(await pane(page).isVisible()).toBe(false);
});

it("reaches a failure, and opens and leaves a dialog, by keyboard alone", async () => {
  const page = await visit(9);
  await button(page, "2 failed").waitFor();
  const tabTo = async (target, key = "Tab") => {
    for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
      expect(presses).toBeLessThan(30);
      await page.keyboard.press(key);
    }
  };
  await tabTo(button(page, "Next failure"));
  await page.keyboard.press("Enter");
  await shows(page.locator(".entry[aria-current]"), "expected 3571");
  await page.keyboard.press("Enter");
  await shows(page.locator(".entry[aria-current]"), "AssertionError");
  await tabTo(button(page, "Fork"), "Shift+Tab");
  await page.keyboard.press("Enter");
  await page.locator("textarea").waitFor();
  await page.keyboard.press("Escape");
  await expect.poll(() => page.evaluate(() => document.activeElement.ariaLabel)).toBe("Fork");
});

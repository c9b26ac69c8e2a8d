import { button, jsonl, link, lookAgain, pane, row, selectedRow, shows, useBrowser } from "./harness.js";

const { newUser } = useBrowser();

it("steps through 5,000 checkpoints with only a screenful of them in the page", async () => {
  const { cairn, visit } = await newUser();
  const first = await cairn.checkpoints.save({ session: "long" });
  for (let saved = 1; saved < 5000; saved += 20) {
    const saves = Array.from({ length: Math.min(20, 5000 - saved) }, () => cairn.checkpoints.save({ session: "long" }));
    await Promise.all(saves);
  }
  const page = await visit({ session: "long", at: first.id });
  await shows(selectedRow(page), "#1 ");
  await page.getByRole("listbox").press("ArrowUp");
  await shows(selectedRow(page), "#2 ");
  expect(await row(page, 2).getAttribute("aria-setsize")).toBe("5000");
  expect(await page.locator("*").count()).toBeLessThan(1000);
  await page.keyboard.press("Home");
  await shows(pane(page), "#5000 ");
  await row(page, 4990).waitFor();

  await link(page, "Follow the head").click();
  await shows(page.getByRole("main"), "Following the head");
  await page.getByRole("listbox").evaluate((tree) => tree.scrollTo(0, 30_000));
  const { y } = await row(page, 3990).boundingBox();
  await cairn.checkpoints.save({ session: "long" });
  await lookAgain(page);
  await shows(pane(page), "#5001 ");
  expect((await row(page, 3990).boundingBox()).y).toBe(y);
}, 300_000);

it.each([
  ["lines", "", "\n", ""],
  ["a JSON array", "[", ",", "]"],
])(
  "opens 100 MB of %s at the end, reads back on request, and counts its failures once",
  async (_, opening, separator, closing) => {
    const { cairn, visit } = await newUser();
    const message = (n) => JSON.stringify({ role: "user", content: `Message ${n}. ${"word ".repeat(400)}` });
    const failure = JSON.stringify({ role: "tool", content: "Message 1. No such file", is_error: true });
    const history = (length) =>
      opening + Array.from({ length }, (_, n) => (n === 0 ? failure : message(n + 1))).join(separator) + closing;
    const session = cairn.session("large");
    await session.save({ history: history(50_000) });
    expect((await session.save({ history: history(50_002) })).size).toBeGreaterThan(100e6);

    const page = await visit();
    let downloaded = 0;
    page.on("response", (response) => {
      if (response.url().includes("/parts/")) downloaded += Number(response.headers()["content-length"]);
    });
    await page.getByRole("link", { name: "large" }).click();
    await button(page, "2 new").waitFor();
    const last = page.locator(".entry").last();
    await shows(last, "Message 50002.");
    expect((await last.boundingBox()).y).toBeLessThan(900);
    expect(downloaded).toBeGreaterThan(0);
    expect(downloaded).toBeLessThan(1e6);

    const before = await page.locator(".entry").count();
    await page.getByRole("button", { name: "Show earlier" }).click();
    await expect.poll(() => page.locator(".entry").count()).toBeGreaterThan(before);
    const numbers = (await page.locator(".entry p").allInnerTexts()).map((text) => Number(/\d+/.exec(text)));
    expect(numbers).toEqual(numbers.map((_, index) => 50_003 - numbers.length + index));

    await page.getByRole("button", { name: "Count the failures in all" }).click();
    await button(page, "1 failed").click();
    await shows(page.locator(".entry[aria-current]"), "No such file");
    expect(await page.locator(".entry").count()).toBeLessThan(500);
    downloaded = 0;
    await row(page, 1).click();
    await shows(pane(page), "#1 ");
    await button(page, "1 failed").waitFor();
    expect(downloaded).toBeLessThan(1e6);
  },
);

it("shows the start of a 13 MB line", async () => {
  const { cairn, visit } = await newUser();
  await cairn.session("wide").save({ history: jsonl({ role: "user", content: `Start ${"x".repeat(13e6)}` }) });
  const page = await visit({ session: "wide" });
  await shows(page.locator(".entry"), "Show more (12,996,406 characters)");
});

it("lists a session's sub-sessions, a page at a time", async () => {
  const { cairn, visit } = await newUser();
  await cairn.sessions.put("team");
  await Promise.all(Array.from({ length: 55 }, (_, n) => cairn.sessions.put(`worker-${n}`, { parentSession: "team" })));
  const page = await visit({ session: "team" });
  await shows(page.getByRole("main"), "No checkpoints");
  await page.getByRole("link", { name: "sub-sessions" }).click();
  await expect.poll(() => page.getByRole("rowheader").count()).toBe(50);
  await button(page, "Show more sessions").click();
  await expect.poll(() => page.getByRole("rowheader").count()).toBe(55);
});

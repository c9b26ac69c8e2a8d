import { button, link, pane, selectedRow, shows, useBrowser } from "./harness.js";
import { configOf, graphsOf } from "./threads.js";

const { server, open, newUser } = useBrowser();
const DAY = 86_400;

/** Runs a graph in the thread `run`, and returns its checkpoints too, oldest first. */
async function startRun(name = "booked", owner = {}) {
  const user = await newUser(owner);
  const graph = graphsOf({ url: server.url, token: user.token })[name];
  const run = () => graph.invoke({ messages: [{ role: "user", content: "Go" }] }, configOf("run"));
  await run();
  return { ...user, run, saved: await user.cairn.checkpoints.list({ session: "run", order: "asc" }).toArray() };
}

it("warns that an old checkpoint goes within a minute of being unpinned under maxCount", async () => {
  const { cairn, saved, visit } = await startRun();
  await cairn.checkpoints.update(saved[1].id, { pinned: true });
  await cairn.sessions.put("run", { retention: { maxCount: 2 } });
  await server.sweep();
  const page = await visit({ session: "run", at: saved[1].id });
  await button(page, "Unpin").click();
  await shows(
    page.getByRole("dialog"),
    "only its newest 2 checkpoints, and this is an older one. It will be deleted within a minute",
  );
  await button(page.getByRole("dialog"), "Unpin").click();
  await shows(pane(page), "expires in 1 min");
  await link(page, "Usage").click();
  await shows(page.getByRole("row", { name: "run" }), "run #2 in 1 min Pin it, or raise the session's maxCount.");
  await server.sweep();
  await expect(cairn.checkpoints.get(saved[1].id)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

it("says that a link ends when its checkpoint does", async () => {
  const { cairn, visit } = await startRun();
  await cairn.sessions.put("run", { retention: { maxAgeSeconds: DAY } });
  const page = await visit({ session: "run" });
  const dialog = page.getByRole("dialog");
  await button(page, "Share").click();
  await button(dialog, "Create link").click();
  await shows(dialog, "It ends sooner, in 24 h");
  await shows(dialog, "Link made just now, ends in 24 h");
  const guest = await open(new URL(await dialog.locator("code").innerText()).hash);
  await shows(guest.getByRole("main"), "this link ends in 24 h");
  await shows(guest.getByRole("main"), "Booked Paris");
});

it("lists all that expires soon and nothing that has, each linked to its checkpoint, with advice that works", async () => {
  const { cairn, saved, visit } = await startRun("waiting", { retention: { ceilingSeconds: 5 * DAY } });
  await Promise.all(
    Array.from({ length: 110 }, (_, n) => cairn.checkpoints.save({ session: `brief-${n}`, ttlSeconds: DAY })),
  );
  await cairn.checkpoints.save({ session: "over", ttlSeconds: 1 });
  await server.advance(2);
  const page = await visit({ usage: "" });
  await expect.poll(() => page.getByRole("rowheader").count()).toBe(111);
  await shows(page.getByRole("row", { name: "brief-109" }), "in 24 h Export it, or pin it to keep it until");
  await shows(
    page.getByRole("row").last(),
    "in 5 days Export it. The operator's ceiling ends it, and a pin does not help.",
  );
  await link(page, "run").click();
  await shows(selectedRow(page), "#1 Input");
  expect(page.url()).toContain(saved[0].id);
});

it("returns to the same place in a list of 300 sessions, refreshed, with the recently active on top", async () => {
  const { cairn, run, visit } = await startRun();
  for (let from = 1; from < 300; from += 23)
    await Promise.all(Array.from({ length: 23 }, (_, n) => cairn.sessions.put(`s-${from + n}`)));
  const page = await visit();
  const names = page.getByRole("rowheader");
  for (let count = 50; count < 300; count += 50) {
    await expect.poll(() => names.count()).toBe(count);
    await button(page, "Show more sessions").click();
  }
  await link(page, "run").scrollIntoViewIfNeeded();
  const scrollTop = () => page.getByRole("main").evaluate((main) => main.scrollTop);
  const place = await scrollTop();
  await link(page, "run").click();
  await shows(selectedRow(page), "#4 ");
  await run();
  await page.goBack();
  await expect.poll(() => names.count()).toBe(300);
  expect(await names.first().innerText()).toBe("run");
  expect([place > 5000, await scrollTop()]).toEqual([true, place]);
});

it("filters the sessions that wait, and says so if there are too many to sort by activity", async () => {
  const { cairn, visit } = await newUser();
  await cairn.sessions.put("asks", { status: "waiting", labels: { user_id: "42" } });
  await cairn.sessions.put("works");
  await server.sql("UPDATE owners SET sessions = 50001 WHERE id = (SELECT owner FROM sessions WHERE name = 'asks')");
  const page = await visit();
  await shows(page.getByRole("main"), "too many sessions to sort by activity");
  await link(page, "waiting").click();
  await expect.poll(() => page.getByRole("rowheader").allTextContents()).toEqual(["asksuser_id: 42"]);
});

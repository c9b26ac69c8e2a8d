import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { button, link, lookAgain, pane, row, selectedRow, shows, useBrowser } from "./harness.js";
import { configOf, graphsOf } from "./threads.js";

const { server, newUser } = useBrowser();
const titles = (page) => expect.poll(() => page.locator(".row-title").allInnerTexts());
const checkpointAt = (cairn, sequence) =>
  cairn.checkpoints.list({ session: "run", beforeSequence: sequence + 1 }).first();

/** Runs a graph of four checkpoints in the thread `run`. */
async function startRun() {
  const user = await newUser();
  const graphs = graphsOf({ url: server.url, token: user.token });
  const run = (name) => graphs[name].invoke({ messages: [{ role: "user", content: "Go" }] }, configOf("run"));
  await run("booked");
  return { ...user, run };
}

async function openRun() {
  const user = await startRun();
  const page = await user.visit({ session: "run" });
  await shows(selectedRow(page), "#4 book");
  return { ...user, page, dialog: page.getByRole("dialog") };
}

/** Lets the page's writes reach the server, and drops their answers until the result is called. */
async function loseAnswers(page) {
  const isWrite = (request) => request.method() !== "GET" && !request.url().includes("dryRun=true");
  await page.route("**/v1/**", (route) =>
    isWrite(route.request()) ? route.fetch().then(() => route.abort()) : route.fallback(),
  );
  return () => page.unrouteAll({ behavior: "wait" });
}

it("shows only the new run of a session that was deleted and run again", async () => {
  const { cairn, run, page } = await openRun();
  await cairn.sessions.delete("run");
  await run("edited");
  await lookAgain(page);
  await titles(page).toEqual(["retract", "revise", "draft", "Start", "Input"]);
});

it("drops a checkpoint that has expired, before any sweep", async () => {
  const { machine, visit } = await newUser();
  const here = machine();
  writeFileSync(join(here.root, "notes.txt"), "A note");
  for (const [name, ...more] of [["Kept"], ["Brief", "--ttl", "10m"], ["Head"]])
    await here.ok(["save", "--session", "run", "--part", "notes=notes.txt", "--name", name, ...more]);
  const page = await visit({ session: "run" });
  await titles(page).toEqual(["Head", "Brief", "Kept"]);
  await server.advance(601);
  await lookAgain(page);
  await titles(page).toEqual(["Head", "Kept"]);
  await shows(page.locator(".session-header"), "2 checkpoints");
});

it("does not restore over a head that moved while it was asking, but names it, and then does", async () => {
  const { cairn, run, page, dialog } = await openRun();
  await row(page, 3).click();
  await shows(pane(page), "#3 plan");
  await button(page, "Restore").click();
  await shows(dialog, "from #4 book");
  await run("booked");
  await button(dialog, "Restore").click();
  await shows(dialog.getByRole("alert"), "The head has moved");
  await shows(dialog, "from #8");
  await button(dialog, "Restore").click();
  await shows(pane(page), "a restored copy of #3");
  await shows(selectedRow(page), "head");
  expect((await cairn.sessions.latest("run")).replayOf).toBe((await checkpointAt(cairn, 3)).id);
});

it("warns of a pin that was set elsewhere as soon as Delete opens", async () => {
  const { machine, page, dialog } = await openRun();
  await machine().ok(["pin", "4", "--session", "run"]);
  await button(page, "Delete").click();
  await shows(dialog, "Pinned: #4 of run");
  expect(await button(dialog, "Delete").isDisabled()).toBe(true);
});

it("says that the tree failed to load, and loads it by itself once it can", async () => {
  const { visit } = await startRun();
  const page = await visit();
  await page.route("**/v1/checkpoints?*", (route) => route.abort());
  await link(page, "run").click();
  await shows(page.getByRole("region", { name: "Timeline" }).getByRole("alert"), "The server did not answer");
  await page.unrouteAll();
  await titles(page).toEqual(["book", "plan", "Start", "Input"]);
});

it.each([
  ["Escape", (page) => page.keyboard.press("Escape").then(() => page.keyboard.press("Escape"))],
  ["Cancel", (page) => button(page, "Cancel").click()],
])("shows the outcome of an action that %s came too late for", async (_, cancel) => {
  const { page, dialog } = await openRun();
  let release: (value?: unknown) => void;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  await page.route("**/fork", (route) => released.then(() => route.fallback()));
  await button(page, "Fork").click();
  await dialog.locator(".primary:enabled").waitFor();
  await dialog.getByLabel("New session").fill("run");
  await button(dialog, "Fork").click();
  await cancel(page);
  await shows(dialog.getByRole("alert"), "cannot be taken back");
  release();
  await shows(dialog.locator(".error"), '"run"');
  await cancel(page);
  await dialog.waitFor({ state: "detached" });
});

it("lists a share whose answer was lost, and gives its link on the next try without making another", async () => {
  const { cairn, page, dialog } = await openRun();
  await button(page, "Share").click();
  const mend = await loseAnswers(page);
  await button(dialog, "Create link").click();
  await shows(dialog.getByRole("alert"), "may or may not have been done");
  await button(dialog, "Revoke").waitFor();
  await mend();
  await button(dialog, "Create link").click();
  await shows(dialog.locator("code"), "#share=cairn_share_");
  expect(await cairn.shares.list().toArray()).toHaveLength(1);
});

it("gives the true outcome of a fork and of a delete whose answers were lost", async () => {
  const { cairn, page, dialog } = await openRun();
  await button(page, "Fork").click();
  let mend = await loseAnswers(page);
  await button(dialog, "Fork").click();
  await shows(dialog.getByRole("alert"), "may or may not have been done");
  await mend();
  await button(dialog, "Fork").click();
  await shows(page.getByRole("heading", { level: 1 }), "run-from-4");

  await page.goBack();
  await row(page, 2).click();
  await shows(pane(page), "#2 Start");
  await button(page, "Delete").click();
  mend = await loseAnswers(page);
  const lost = page.waitForEvent("requestfailed", (request) => request.method() === "DELETE");
  await button(dialog, "Delete").click();
  await lost;
  await mend();
  await shows(page.locator(".toasts"), "Deleted #2");
  expect((await cairn.sessions.get("run")).checkpointCount).toBe(3);
});

import { readFile } from "node:fs/promises";
import { EXAMPLE, saveExample } from "./example.js";
import { button, link, pane, row, selectedRow, shows, useBrowser } from "./harness.js";

const { open, newUser } = useBrowser();

async function start(sequence, fields = {}) {
  const { cairn, visit } = await newUser();
  const saved = await saveExample(cairn);
  const page = await visit({ session: EXAMPLE, at: saved[sequence].id, ...fields });
  await shows(selectedRow(page), `#${sequence} `);
  return { cairn, saved, page, dialog: page.getByRole("dialog") };
}

it("forks, and explains a name that is taken", async () => {
  const { cairn, saved, page, dialog } = await start(8);
  await button(page, "Fork").click();
  await dialog.locator(".primary:enabled").waitFor();
  await dialog.getByLabel("New session").fill("nightly-triage");
  await button(dialog, "Fork").click();
  await shows(dialog.getByRole("alert"), "nightly-triage");
  await dialog.getByLabel("New session").fill("again/#1?");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("heading", { level: 1 }), "again/#1?");
  expect((await cairn.sessions.get("again/#1?")).forkedFrom.checkpoint).toBe(saved[8].id);
});

it("forks with changed state, shows the change first, and proposes a free name the next time", async () => {
  const { cairn, saved, page, dialog } = await start(8);
  await button(page, "Fork").click();
  const editor = dialog.getByLabel("Value of state");
  const original = await editor.inputValue();
  await editor.fill(original.slice(1));
  await shows(dialog, "state is not valid JSON");
  expect(await button(dialog, "Fork").isDisabled()).toBe(true);
  await editor.fill(original.replace("1042", "18446744073709551615").replace('"working"', "null"));
  await shows(dialog.locator("del").first(), '"phase": "working"');
  await shows(dialog.locator("ins").first(), '"phase": null');
  await button(dialog, "Fork").click();
  await shows(page.getByRole("heading", { level: 1 }), `${EXAMPLE}-from-8`);
  const fork = await cairn.sessions.latest(`${EXAMPLE}-from-8`);
  await shows(page.locator(".copy-line"), `Run this fork cairn resume ${fork.id}`);
  const state = new TextDecoder().decode(await cairn.checkpoints.readPart(fork.id, "state"));
  expect(state).toContain('{"phase":null,"invoice":{"id":18446744073709551615,');
  expect(fork.parts.history).toEqual(saved[8].parts.history);

  await cairn.sessions.put(`${EXAMPLE}-from-8-2`);
  await page.goBack();
  await shows(selectedRow(page), "1 fork");
  await button(page, "Fork").click();
  await expect.poll(() => dialog.getByLabel("New session").inputValue()).toBe(`${EXAMPLE}-from-8-3`);
});

it("restores a checkpoint as the head", async () => {
  const { cairn, saved, page, dialog } = await start(8);
  await button(page, "Restore").click();
  await shows(dialog, "from #16 Ready for review");
  await button(dialog, "Restore").click();
  await shows(row(page, 8), "head");
  expect((await cairn.sessions.get(EXAMPLE)).head).toBe(saved[8].id);
});

it("pins at once, and asks before unpinning", async () => {
  const { cairn, saved, page, dialog } = await start(8);
  await button(page, "Pin").click();
  await button(page, "Unpin").click();
  await shows(dialog, "It will expire in 30 days");
  expect((await cairn.checkpoints.get(saved[8].id)).pinned).toBe(true);
  await button(dialog, "Unpin").click();
  await button(page, "Pin").waitFor();
  expect((await cairn.checkpoints.get(saved[8].id)).pinned).toBe(false);
});

it("deletes a checkpoint, then its session, each only once confirmed", async () => {
  const { cairn, saved, page, dialog } = await start(16);
  await button(page, "Delete").click();
  await shows(dialog, "It is the head");
  await page.keyboard.press("Enter");
  await dialog.waitFor({ state: "detached" });
  await cairn.checkpoints.get(saved[16].id);

  await button(page, "Delete").click();
  await button(dialog, "Delete").click();
  await shows(selectedRow(page), "#15 Update the changelog head");
  await expect(cairn.checkpoints.get(saved[16].id)).rejects.toMatchObject({ code: "NOT_FOUND" });

  await button(page, "Delete session").click();
  await shows(dialog, "This deletes 15 checkpoints");
  await shows(dialog, `#1 of ${EXAMPLE}`);
  expect(await button(dialog, "Delete session").isDisabled()).toBe(true);
  await dialog.getByLabel("Delete pinned checkpoints too").check();
  await button(dialog, "Delete session").click();
  await link(page, "try-decimal-library").waitFor();
  await expect(cairn.sessions.get(EXAMPLE)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

it("deletes a checkpoint that was pinned after its dialog opened only once that is confirmed too", async () => {
  const { cairn, saved, page, dialog } = await start(16);
  await button(page, "Delete").click();
  await dialog.locator(".danger:enabled").waitFor();
  await cairn.checkpoints.update(saved[16].id, { pinned: true });
  await button(dialog, "Delete").click();
  await shows(dialog, "is pinned, so nothing was deleted");
  await dialog.getByLabel("Delete pinned checkpoints too").check();
  await button(dialog, "Delete").click();
  await dialog.waitFor({ state: "detached" });
  await expect(cairn.checkpoints.get(saved[16].id)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

it("shows what others save and delete while it is open", async () => {
  const { cairn, saved, page } = await start(8);
  await cairn.checkpoints.save({ session: EXAMPLE, name: "Later" });
  await cairn.checkpoints.delete(saved[7].id, { force: true });
  await shows(row(page, 17), "Later head");
  await shows(pane(page), "its parent is gone");
});

it("compares two branches: their conversations, state and files", async () => {
  const { page } = await start(7);
  await row(page, 5).click({ modifiers: ["Shift"] });
  await shows(page.locator(".only-in", { hasText: "Only in #5" }), "6 failed");
  await shows(page.locator(".only-in", { hasText: "Only in #7" }), "Read docs/tax.md");
  await shows(page.locator(".value-change", { hasText: "phase" }), '"blocked" "working"');
  await shows(page.locator(".patch del"), "Math.floor");
  await page.reload();
  await button(page, "Swap").click();
  await shows(page.locator(".patch ins").first(), "Math.floor");
  await button(page, "Stop comparing").click();
  await shows(pane(page), "follows #4");
});

it("compares with a checkpoint that is named by number, or by id in another session", async () => {
  const { cairn, page } = await start(7);
  const setBase = async (text) => {
    await page.getByLabel("Base checkpoint").fill(text);
    await button(page, "Set base").click();
  };
  await button(page, "Compare").click();
  await shows(row(page, 6), "base");
  await setBase("#99");
  await shows(page.getByRole("alert"), "No checkpoint has that number");
  await setBase("2");
  await shows(row(page, 2), "base");
  await setBase((await cairn.sessions.get("try-decimal-library")).head);
  await shows(pane(page), "The same content");
});

it("shares one checkpoint with someone who is not signed in, until it is revoked", async () => {
  const { page, dialog } = await start(9);
  await button(page, "Share").click();
  await dialog.getByLabel("Name").fill("For the bank");
  await button(dialog, "Create link").click();
  await shows(dialog, "For the bank made just now, ends in 7 days");
  const guest = await open(new URL(await dialog.locator("code").innerText()).hash);
  await shows(guest.getByRole("main"), "AssertionError");
  await link(guest, "files").click();
  await link(guest, "README.md").click();
  await shows(guest.getByRole("main"), "# Billing");
  await link(guest, "details").click();
  await shows(guest.getByRole("main"), "Name Run the whole suite");
  expect(await guest.locator("body").innerText()).not.toContain(EXAMPLE);

  await button(dialog, "Revoke").click();
  await button(dialog, "Revoke for good?").click();
  await dialog.locator("code").waitFor({ state: "detached" });
  await guest.reload();
  await shows(guest.getByRole("main"), "This link does not work");
});

it("does not take a double click for a confirmed revocation", async () => {
  const { cairn, saved, page, dialog } = await start(9);
  await cairn.shares.create({ checkpoint: saved[9].id });
  await button(page, "Share").click();
  const methods = [];
  page.on("request", (request) => methods.push(request.method()));
  await button(dialog, "Revoke").dblclick({ delay: 50 });
  await button(dialog, "Create link").click();
  await dialog.locator("code").waitFor();
  expect(methods).not.toContain("DELETE");
});

it.each([
  ["Export", `${EXAMPLE}-9.cairn`, 1],
  ["Export session", `${EXAMPLE}.cairn`, 16],
])("%s downloads an archive that another owner can import", async (label, file, checkpoints) => {
  const { page } = await start(9);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, label).click()]);
  expect(download.suggestedFilename()).toBe(file);
  const { cairn } = await newUser();
  expect(await cairn.import(await readFile(await download.path()))).toMatchObject({ status: "imported", checkpoints });
});

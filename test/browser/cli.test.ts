import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newMachine } from "../cli/harness.js";
import { button, jsonl, link, pane, shows, useBrowser } from "./harness.js";

const { server, newUser } = useBrowser();

it("shows what the CLI saved, downloads a file of it, and gives a line that restores it elsewhere", async () => {
  const { token, visit } = await newUser();
  const [here, elsewhere] = [1, 2].map(() => newMachine({ CAIRN_URL: server.url, CAIRN_TOKEN: token }));
  const history = jsonl({ role: "user", content: "Take notes" });
  writeFileSync(join(here.root, "chat.jsonl"), history);
  writeFileSync(join(here.folder("project"), "notes.txt"), "First note\n");
  await here.ok(["save", "--session", "run", "--part", "history=chat.jsonl", "--workspace", "project"]);

  const page = await visit({ session: "run" });
  await shows(pane(page), "User Take notes");
  await link(page, "files").click();
  await link(page, "notes.txt").click();
  await shows(pane(page), "First note");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  expect(readFileSync(await download.path(), "utf8")).toBe("First note\n");

  const [program, ...args] = (await page.locator(".copy-line code").innerText()).split(" ");
  expect(program).toBe("cairn");
  await elsewhere.ok(args);
  expect(readFileSync(join(elsewhere.root, "workspace", "notes.txt"), "utf8")).toBe("First note\n");
  expect(readFileSync(join(elsewhere.root, "parts", "history"), "utf8")).toBe(history);
});

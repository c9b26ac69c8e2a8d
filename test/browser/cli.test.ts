import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startAgent } from "../cli/agents/agent.js";
import { newMachine } from "../cli/harness.js";
import { button, jsonl, link, pane, shows, useBrowser } from "./harness.js";

const { server, newUser } = useBrowser();

async function offeredArguments(page) {
  const [program, ...args] = (await page.locator(".copy-line code").innerText()).split(" ");
  expect(program).toBe("cairn");
  return args;
}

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

  writeFileSync(join(elsewhere.folder("workspace"), "mine.txt"), "Unrelated\n");
  const args = await offeredArguments(page);
  await elsewhere.ok(args);
  const folderOf = (option) => join(elsewhere.root, args[args.indexOf(option) + 1]);
  expect(readFileSync(join(folderOf("--workspace"), "notes.txt"), "utf8")).toBe("First note\n");
  expect(readFileSync(join(folderOf("--out"), "history"), "utf8")).toBe(history);
  expect(readdirSync(join(elsewhere.root, "workspace"))).toEqual(["mine.txt"]);
});

it("shows what the hooks saved, and gives a line that resumes it from a folder that is not empty", async () => {
  const { token, visit } = await newUser();
  const [here, elsewhere] = [1, 2].map(() => newMachine({ CAIRN_URL: server.url, CAIRN_TOKEN: token }));
  const project = here.folder("project");
  const agent = await startAgent(here, project);
  await agent.turn("Take notes", () => writeFileSync(join(project, "notes.txt"), "First note\n"));

  const page = await visit({ session: agent.id });
  await shows(pane(page), "User Take notes");
  const { transcript, command } = await elsewhere.json(await offeredArguments(page));
  expect(readFileSync(transcript, "utf8")).toBe(readFileSync(agent.transcript, "utf8"));
  expect(readFileSync(join(command.split(" ")[1], "notes.txt"), "utf8")).toBe("First note\n");
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startAgent } from "../cli/agents/agent.js";
import { button, jsonl, link, lookAgain, pane, row, selectedRow, shows, useBrowser } from "./harness.js";

const { newUser } = useBrowser();
const current = (page) => page.locator(".entry[aria-current]");

/** Saves each text with the CLI, as the part `history` of one more checkpoint, and opens the session. */
async function openSaved(file, ...histories) {
  const user = await newUser();
  const machine = user.machine();
  const save = (history) => {
    writeFileSync(join(machine.root, file), history);
    return machine.ok(["save", "--session", "run", "--part", `history=${file}`]);
  };
  for (const history of histories) await save(history);
  return { save, page: await user.visit({ session: "run" }) };
}

it("counts, marks and steps through the early failures of a long transcript, and searches all of it", async () => {
  const { machine, visit } = await newUser();
  const here = machine();
  const agent = await startAgent(here, here.folder("project"));
  const readFiles = (from) => {
    for (let n = from; n < from + 200; n++)
      agent.useTool("Read", { file_path: `file-${n}` }, `Text ${n} ${"word ".repeat(200)}`);
  };
  // The first turn ends with no hook, as one that the person interrupts does.
  agent.add("user", "Build it");
  agent.useTool("Bash", { command: "make" }, "No rule to make target", true);
  await agent.turn("Look around", () => readFiles(0));
  await agent.turn("Test it", () => {
    agent.useTool("Bash", { command: "npm test" }, `${"passed\n".repeat(100)}The Needle (x+1) broke`, true);
    readFiles(200);
  });
  await agent.turn("Read on", () => readFiles(400));
  await here.ok(["flush"]);

  const page = await visit({ session: agent.id });
  await shows(row(page, 1), "1 error");
  await shows(row(page, 2), "1 error");
  expect(await row(page, 3).innerText()).not.toContain("error");
  await button(page, "2 failed").click();
  await shows(current(page), "npm test failed");
  await button(page, "Previous failure").click();
  await shows(current(page), "No rule to make target");
  await shows(pane(page), "1 of 2");

  const files = () => page.getByText(/^file-\d+$/).allInnerTexts();
  const before = (await files()).length;
  await page.getByRole("button", { name: "Show later" }).click();
  await expect.poll(async () => (await files()).length).toBeGreaterThan(before);
  expect(await files()).toEqual((await files()).map((_, n) => `file-${n}`));
  await button(page, "Go to the end").click();
  await shows(page.locator(".entry").last(), "Done: Read on");

  await page.getByLabel("Search the conversation").fill("needle (X+1)");
  await page.keyboard.press("Enter");
  await shows(page.locator(".results"), "1 entry matches");
  await shows(page.locator(".match mark"), "Needle (x+1)");
  await link(page, "First saved in #2").click();
  await shows(selectedRow(page), "#2 ");
  await shows(current(page), "npm test failed");
});

it("marks a tool's error in each form that frameworks give it, also in the tree", async () => {
  const errors = [
    { role: "tool", tool_call_id: "a", content: "Denied", is_error: true },
    { type: "tool", tool_call_id: "b", content: "Error: no such city\n Please fix your mistakes." },
    {
      type: "function_call_output",
      call_id: "c",
      output: "An error occurred while running the tool. Please try again.",
    },
    {
      role: "assistant",
      content: [{ type: "web_search_tool_result", content: { type: "web_search_tool_result_error" } }],
    },
    { role: "assistant", content: [{ type: "mcp_tool_result", content: "Refused", is_error: true }] },
    {
      role: "tool",
      content: [{ type: "tool-result", toolCallId: "d", output: { type: "error-text", value: "Down" } }],
    },
    { type: "ai", content: "", invalid_tool_calls: [{ id: "e", name: "book", args: "{", error: "Malformed args." }] },
  ];
  const fine = jsonl({ role: "tool", tool_call_id: "z", content: "0 errors. An error occurred last week." });
  const { page } = await openSaved("chat.jsonl", fine, fine + jsonl(...errors));
  await button(page, "7 failed").waitFor();
  await shows(row(page, 2), "7 errors");
  expect(await page.locator(".entry.failed").count()).toBe(7);
  expect(await row(page, 1).innerText()).not.toContain("error");
});

it("shows one line of messages as a conversation, and leaves their asterisks alone", async () => {
  const texts = [
    "2**8 + 3**2",
    "f(**a, **b) and (x)**2 + (y)**2",
    "**/src/** and a**b**c",
    "# a comment",
    "| a |\n| - b |",
  ];
  const messages = [...texts, "This is **bold**."].map((content) => ({ role: "user", content }));
  const { page } = await openSaved("chat.txt", jsonl({ messages }));
  await expect.poll(() => page.locator(".prose").allInnerTexts()).toEqual([...texts, "This is bold."]);
});

it("follows a running session until the reader scrolls up, then keeps the place and says so", async () => {
  const chat = (length) => jsonl(...Array.from({ length }, (_, n) => ({ role: "user", content: `Message ${n + 1}` })));
  const { page, save } = await openSaved("chat.jsonl", chat(80));
  await shows(page.getByRole("main"), "Following the head");
  await save(chat(81));
  await lookAgain(page);
  await button(page, "1 new").waitFor();

  const transcript = page.locator(".transcript");
  await transcript.evaluate((box) => box.scrollTo(0, 500));
  await shows(page.getByRole("main"), "Not following");
  await save(chat(82));
  await lookAgain(page);
  await shows(row(page, 3), "head");
  await shows(selectedRow(page), "#2 ");
  expect(await transcript.evaluate((box) => box.scrollTop)).toBe(500);
  await link(page, "Follow the head").click();
  await shows(page.locator(".entry.new"), "Message 82");
});

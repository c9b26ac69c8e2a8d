import { Command } from "@langchain/langgraph";
import {
  button,
  expectAccessible,
  link,
  lookAgain,
  PHONE,
  pane,
  row,
  selectedRow,
  shows,
  useBrowser,
} from "./harness.js";
import { configOf, graphsOf, runPython, runThreads } from "./threads.js";

const { server, open, newUser } = useBrowser();
const said = (page) => page.locator(".transcript > ol .prose").allInnerTexts();
const added = (page) => page.locator(".entry.new .prose").allInnerTexts();
const titled = (page, title) => page.locator(".row", { has: page.getByText(title, { exact: true }) });
/** Runs a line that the page offers. */
const run = (line, graph) =>
  new Function("graph", "Command", "answer", "answers", `return (async () => ${line})()`)(graph, Command, "yes", [
    "yes",
    "no",
  ]);

/** Runs a line on each of the named graphs, and answers as `threads.py` does. */
async function runInTypeScript(connection, lines) {
  const runs = Object.entries(lines).map(async ([name, line]) => {
    const { city, messages } = await run(line, graphsOf(connection)[name]);
    return [name, { city, said: messages.map(({ content }) => content) }];
  });
  return Object.fromEntries(await Promise.all(runs));
}

describe.each([
  ["TypeScript", runThreads, runInTypeScript, []],
  ["Python", runPython, (connection, lines) => runPython(connection, JSON.stringify(lines)), ["transcript"]],
])("a thread that LangGraph for %s saved", (language, runAll, runLines, ownChannels) => {
  let user: Awaited<ReturnType<typeof newUser>>;
  let messages: Record<string, string[]>;
  beforeAll(async () => {
    user = await newUser();
    messages = await runAll({ url: server.url, token: user.token });
  });

  it("shows the question that it waits at, who asks it and what runs next", async () => {
    const page = await user.visit({ session: "waiting" });
    await shows(selectedRow(page), "#3 plan head waiting +1 message, city");
    await shows(pane(page), 'Next: approve approve is waiting for an answer to: question "Book Paris?"');
    await page.setViewportSize(PHONE.viewport);
    await row(page, 3).click();
    await button(page, "1 new").waitFor();
    await expectAccessible(page);
    await link(page, "All checkpoints").click();
    await row(page, 1).click();
    await shows(pane(page), "The run was started with: messages 1 item");
    await expectAccessible(page);
  });

  it("shows the question to the reader of a share too", async () => {
    const { secret } = await user.cairn.shares.create({ checkpoint: (await user.cairn.sessions.get("nested")).head });
    const guest = await open(`#share=${secret}`);
    await shows(guest.locator(".stopped"), 'trip is waiting for an answer to: question "Book Paris?"');
    await expect.poll(() => said(guest)).toEqual(messages.nested);
  });

  it("shows the error that a node threw, and a tool's failure", async () => {
    const page = await user.visit({ session: "failing" });
    await shows(selectedRow(page), "#3 weather head charge threw 1 error");
    await shows(pane(page), "Next: charge charge threw:");
    await shows(page.locator(".stopped"), "The card was declined");
    await shows(page.locator(".entry.new"), "weather city: Oslo failed city Oslo error No such station");
  });

  it("says of a call that it has no result only where that is so", async () => {
    const page = await user.visit({ session: "failing" });
    await button(page, "Compare").click();
    await shows(pane(page), "No such station");
    expect(await pane(page).innerText()).not.toContain("no result");
  });

  it.each(["edited", "delta", "snapshots", ...ownChannels])(
    "shows what getState gives, and what each node changed, in %s",
    async (session) => {
      const page = await user.visit({ session });
      expect(messages[session]).toEqual(["Plan a trip", "Second draft"]);
      await expect.poll(() => said(page)).toEqual(messages[session]);
      await button(page, "1 removed").waitFor();
      await shows(page.locator(".only-in"), "A mistake");
      await shows(row(page, 1), "Input");
      await shows(row(page, 2), "Start +1 message");
      await shows(row(page, 3), "draft +2 messages");
      await shows(row(page, 4), "revise +1 message, −1 message");
      await shows(row(page, 5), "retract head −1 message");
      await row(page, 4).click();
      await expect.poll(() => added(page)).toEqual(["Second draft"]);
    },
  );

  it("compares the messages of a delta channel, and lists its writes as writes", async () => {
    const page = await user.visit({ session: "delta" });
    await button(page, "Compare").click();
    await shows(page.locator(".only-in"), "Only in #4 Assistant A mistake");
    expect(await pane(page).innerText()).not.toContain("Not every change");
    await button(page, "Stop comparing").click();
    await link(page, "state").click();
    expect(await page.locator(".card-title").allInnerTexts()).toEqual(["messages", "__checkpoint__"]);
    await page.getByText("messages", { exact: true }).click();
    await shows(pane(page), "These are its writes");
    await shows(pane(page), 'writtenBy "retract"');
  });

  it("names the nodes that a Send started", async () => {
    const page = await user.visit({ session: "fanned" });
    await shows(row(page, 3), "search ×2 head +2 messages");
    await row(page, 2).click();
    await shows(pane(page), "Next: search ×2");
    await button(page, "Fork").click();
    await page.getByLabel("Value of messages").fill("[]");
    await shows(page.getByRole("dialog"), "A Send has already given search ×2 its input");
  });

  it("gives a line that answers two questions at once, and does not run next what has ended beside them", async () => {
    const page = await user.visit({ session: "parallel" });
    await shows(pane(page), "Next: hotel, train hotel is waiting for an answer to: Hotel? train is waiting");
    const line = await page.locator(".copy-line code").innerText();
    const { parallel } = await runLines({ url: server.url, token: user.token }, { parallel: line });
    expect(parallel.said).toEqual(["Plan a trip", "Hotel? yes", "Paris it is", "Train? no"]);
  });

  it("marks no message as new that a subgraph was handed, and shows its question", async () => {
    const page = await user.visit({ session: "nested" });
    await shows(pane(page), "trip is waiting for an answer");
    await titled(page, "Start").filter({ hasText: "trip" }).click();
    await shows(pane(page), "Nothing new since the parent");
    expect(await said(page)).toEqual(["Plan a trip", "Paris it is"]);
    expect(await selectedRow(page).innerText()).not.toContain("message");
    await titled(page, "book").click();
    await shows(selectedRow(page), "head waiting trip +1 message");
    await shows(pane(page), "approve is waiting for an answer");
    await expect.poll(() => added(page)).toEqual(["Booked Paris"]);
    await shows(pane(page), "in a subgraph of #3");
    await link(page, "#3").click();
    await shows(pane(page), "Next: trip");
    await button(page, "Fork").click();
    await page.getByLabel("Value of city").fill('"Rome"');
    await shows(page.getByRole("dialog"), "A subgraph is under way with its own state");
  });

  it("forks a subgraph's head with changed state, from which the subgraph goes on", async () => {
    const page = await user.visit({ session: "nested" });
    await titled(page, "book").click();
    await shows(pane(page), "Next: approve");
    await button(page, "Fork").click();
    const dialog = page.getByRole("dialog");
    await dialog.getByLabel("Value of city").fill('"Rome"');
    await button(dialog, "Fork").click();
    await shows(pane(page), "Run this fork");
    const line = await page.locator(".copy-line code").innerText();
    const { nested } = await runLines({ url: server.url, token: user.token }, { nested: line });
    expect([nested.city, nested.said.at(-1)]).toEqual(["Rome", "Approved: yes"]);
  });

  it("is shown by cairn diff as messages and state", async () => {
    const machine = user.machine();
    const diff = async (session, ref) => (await machine.ok(["diff", ref, "--session", session])).stdout;
    const [planned, revised] = await Promise.all([diff("booked", "3"), diff("delta", "4")]);
    expect(planned).toContain('+ .: "Paris"');
    expect(planned).toContain("+ assistant: Paris it is");
    expect(revised).toContain("  - assistant: First draft\n  + assistant: Second draft\n");
  });

  it("refuses a fork's patch of a delta channel, and says what to do instead", async () => {
    const fork = user.cairn.checkpoints.fork((await user.cairn.sessions.get("delta")).head, {
      session: "f",
      patch: { messages: [] },
    });
    await expect(fork).rejects.toMatchObject({ code: "BAD_REQUEST", hint: expect.stringContaining("update_state") });
  });

  it("forks with an edited message, however its channel is stored, and the graph goes on from that", async () => {
    const lines = {};
    for (const session of ["edited", "delta", "snapshots", ...ownChannels]) {
      const page = await user.visit({ session });
      const dialog = page.getByRole("dialog");
      await titled(page, "draft").click();
      await shows(pane(page), "Next: revise");
      await button(page, "Fork").click();
      const editor = dialog.getByLabel("Value of messages");
      await editor.fill((await editor.inputValue()).replace("Plan a trip", "Plan a fête"));
      await shows(dialog.locator(".copy-line"), `${session}-from-3`);
      lines[session] = await dialog.locator(".copy-line code").innerText();
      await button(dialog, "Fork").click();
      await shows(pane(page), "Run this fork");
      await expect.poll(() => added(page)).toEqual(["Plan a fête"]);
    }
    const states = await runLines({ url: server.url, token: user.token }, lines);
    for (const session in lines) expect(states[session].said, session).toEqual(["Plan a fête", "Second draft"]);
  });

  if (language === "Python") {
    it("forks with a changed field of a model, which stays a model, and gives the line that runs it", async () => {
      const page = await user.visit({ session: "modelled", tab: "state" });
      await shows(pane(page), 'city "Paris" budget 1.5');
      await titled(page, "plan").click();
      await shows(pane(page), "Next: book");
      await button(page, "Fork").click();
      const dialog = page.getByRole("dialog");
      const edit = async (name, change) => {
        await dialog.getByLabel("Part to change").selectOption(name);
        const editor = dialog.getByLabel(`Value of ${name}`);
        await editor.fill(change(await editor.inputValue()));
      };
      await edit("trip", (text) => text.replace("2027", "2028"));
      await shows(dialog.locator(".error"), "plain data would replace a Python object");
      await edit("trip", (text) => text.replace("2028", "2027"));
      await edit("trip", (text) => text.replace("Paris", "Rome").replace("1.5", "2"));
      await button(dialog, "Fork").click();
      await shows(pane(page), "Run this fork graph.invoke(None");
      const line = await page.locator(".copy-line code").innerText();
      const { modelled } = await runLines({ url: server.url, token: user.token }, { modelled: line });
      expect(modelled.city).toBe("Trip(city='Rome', budget=2.0, starts=datetime.date(2027, 5, 1))");
    });
  }

  it("finds the first checkpoint that has a message", async () => {
    const page = await user.visit({ session: "delta", find: "second DRAFT" });
    await link(page, "First saved in #4").click();
    await shows(selectedRow(page), "#4 revise");
  });
});

async function startThread(name) {
  const user = await newUser();
  const graph = graphsOf({ url: server.url, token: user.token })[name];
  await graph.invoke({ messages: [{ role: "user", content: "Plan a trip" }] }, configOf(name));
  return { ...user, graph, page: await user.visit({ session: name }) };
}

it("gives the line that answers a question, and then shows it as answered", async () => {
  const { graph, page } = await startThread("waiting");
  await shows(page.locator(".copy-line"), "resume: answer");
  await run(await page.locator(".copy-line code").innerText(), graph);
  await lookAgain(page);
  await shows(row(page, 3), "plan approve asked");
  await shows(selectedRow(page), "#5 book head");
  await shows(pane(page), "Approved: yes");
});

it("forks before a node with changed state, and gives a line that runs the node on it", async () => {
  const { graph, page } = await startThread("booked");
  await titled(page, "plan").click();
  await button(page, "Fork").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Value of city").fill('"Rome"');
  await shows(dialog.locator(".patch"), '-"Paris" +"Rome"');
  await shows(dialog.locator(".copy-line"), 'thread_id: "booked-from-3"');
  const line = await dialog.locator(".copy-line code").innerText();
  await button(dialog, "Fork").click();
  await shows(pane(page), `Run this fork ${line}`);
  await shows(selectedRow(page), "#1 Forked");
  await shows(pane(page), "Nothing new");
  expect((await run(line, graph)).messages.at(-1).content).toBe("Booked Rome");
});

it("shows the head of each namespace after a restore, and offers none that the server would refuse", async () => {
  const { cairn, page } = await startThread("nested");
  const restore = async (target) => {
    await target.click();
    await shows(pane(page).getByRole("heading").first(), await target.locator(".sequence").innerText());
    await button(page, "Restore").click();
    await button(page.getByRole("dialog"), "Restore").click();
  };
  await shows(titled(page, "book"), "head");
  await titled(page, "Start").filter({ hasText: "trip" }).click();
  await expect.poll(() => button(page, "Restore").getAttribute("title")).toContain("goes back with the graph");

  for (const name of ["First", "Second"]) await cairn.checkpoints.save({ session: "nested", namespace: "notes", name });
  await lookAgain(page);
  await shows(titled(page, "Second"), "head");
  await restore(titled(page, "First"));
  await shows(titled(page, "First"), "head");
  expect(await titled(page, "Second").innerText()).not.toContain("head");
  await shows(titled(page, "plan"), "head");

  await restore(titled(page, "Start").last());
  await shows(pane(page), "a restored copy of #2");
  await shows(selectedRow(page), "head");
  expect(await titled(page, "plan").innerText()).not.toMatch(/head|waiting/);
  await shows(titled(page, "book"), "asked");
});

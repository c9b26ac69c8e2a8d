import { button, jsonl, link, pane, shows, useBrowser } from "./harness.js";
import { workspaceParts } from "./workspace.js";

const { server, open, newUser } = useBrowser();

const MARKUP = `<script>ran=1</script><img src=x onerror="ran=1"><a href="javascript:ran=1">a</a> [b](javascript:ran=1)`;

/** Unfolds everything, then checks that the markup is there as text and has made no element. */
async function expectOnlyText(page, scope = page.locator("#app")) {
  await shows(scope, "<script>ran=1");
  await page.waitForLoadState("networkidle");
  for (const closed = page.locator("details:not([open]) > summary"); (await closed.count()) > 0; )
    await closed.first().click();
  await expect.poll(() => page.locator(".loading").count()).toBe(0);
  const made = await page.evaluate(() => ({
    ran: globalThis.ran,
    elements: document.querySelectorAll('#app :is(script, img, iframe, [onerror], a:not([href^="#"]))').length,
  }));
  expect(made).toEqual({ ran: undefined, elements: 0 });
}

it("shows scripts and javascript: links as text in every view, and logs no secret", async () => {
  const { cairn, visit, token } = await newUser();
  const save = (text) => {
    const call = { type: "tool_use", id: "c", name: text, input: { command: text, [text]: { [text]: text } } };
    const history = jsonl(
      { role: text, content: `${text}\n# ${text}\n\`\`\`\n${text}\n\`\`\`\n|${text}|\n|-|\n|**${text}**|` },
      { role: "assistant", content: [{ type: "thinking", thinking: text }, call] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "c", content: text }] },
    );
    const parts = {
      history: { text: `${history}${text}\n` },
      [MARKUP]: { text, contentType: "text/html" },
      state: { json: { [text]: text } },
      ...workspaceParts({ [MARKUP]: text }),
    };
    const fields = { name: text, notes: text, tags: [text], metadata: { text }, vars: { text }, ttlSeconds: 3600 };
    return cairn.checkpoints.save({ session: MARKUP, ...fields, parts });
  };
  await cairn.sessions.put(MARKUP, { agent: MARKUP });
  await save(MARKUP);
  const { id } = await save(`${MARKUP}!`);

  const page = await visit({ usage: "" });
  await expectOnlyText(page);
  await link(page, "Sessions").click();
  await page.getByLabel("Search sessions").waitFor();
  await expectOnlyText(page);
  await link(page, MARKUP).click();
  for (const [tab, body] of [
    ["conversation", ".transcript"],
    ["state", ".json"],
    ["files", ".patch"],
    ["details", ".details"],
  ]) {
    await link(page, tab).click();
    await expectOnlyText(page, page.locator(body).first());
  }
  await button(page, "Compare").click();
  await expectOnlyText(page, page.locator(".only-in").first());

  const { secret } = await cairn.shares.create({ checkpoint: id });
  const guest = await open(`#share=${secret}`);
  await expectOnlyText(guest, guest.locator(".transcript"));

  const log = JSON.stringify(await server.logLines());
  expect(log).toContain("/v1/me");
  expect([token, secret].filter((text) => log.includes(text))).toEqual([]);
});

it("has a policy that would stop markup if the page did insert some", async () => {
  const page = await open("#sessions");
  const inserted = page.evaluate((markup) => {
    document.body.innerHTML = markup;
  }, MARKUP);
  await expect(inserted).rejects.toThrow("TrustedHTML");
  await expect.poll(() => page.faults.splice(0)).toEqual([expect.stringContaining("TrustedHTML")]);
});

it("keeps a long number's digits, and treats __proto__ as any key", async () => {
  const { cairn, visit } = await newUser();
  const state = { text: '{"__proto__":{"id":18446744073709551615},"constructor":1}', contentType: "application/json" };
  await cairn.checkpoints.save({ session: "odd", parts: { state } });
  await shows(pane(await visit({ session: "odd" })), "__proto__ 1 field id 18446744073709551615 constructor 1");
});

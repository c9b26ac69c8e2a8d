import { button, link, pane, shows, useBrowser } from "./harness.js";

const { server, open, newUser } = useBrowser();

it("signs in by a link, which leaves no token in the address, and stays signed in until asked", async () => {
  const { visit, token } = await newUser();
  const page = await visit();
  await shows(page.getByRole("main"), "No sessions yet");
  expect(page.url()).not.toContain(token);
  await page.reload();
  await button(page, "Sign out").click();
  await page.reload();
  await shows(page.getByRole("main"), "Sign in to Cairn");
  expect(await page.evaluate(() => localStorage.length + sessionStorage.length)).toBe(0);
});

it("signs out every tab", async () => {
  const page = await (await newUser()).visit();
  await shows(page.getByRole("main"), "No sessions yet");
  const other = await page.context().newPage();
  await other.goto(server.url);
  await shows(other.getByRole("main"), "No sessions yet");
  await button(page, "Sign out").click();
  await shows(other.getByRole("main"), "Sign in to Cairn");
});

it("refuses a wrong token, then takes a right one to the bookmarked address", async () => {
  const { token } = await newUser();
  const page = await open("#usage");
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "not accepted");
  await page.getByLabel("Token").fill(` ${token} `);
  await page.getByLabel("Stay signed in").uncheck();
  await button(page, "Sign in").click();
  await shows(page.getByRole("main"), "Nothing expires");
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
});

it("returns to signing in when the token is revoked", async () => {
  const { cairn, visit } = await newUser();
  const { id, token } = await cairn.tokens.create({ scopes: ["read", "manage"] });
  const page = await visit({ token });
  await shows(page.getByRole("main"), "No sessions yet");
  await cairn.tokens.revoke(id);
  await link(page, "Usage").click();
  await shows(page.getByRole("main"), "expired or been revoked");
});

it("keeps a newer token when an old tab finds its own revoked", async () => {
  const { cairn, visit, token: newer } = await newUser();
  const { id, token } = await cairn.tokens.create({ scopes: ["read", "manage"] });
  const old = await visit({ token });
  await shows(old.getByRole("main"), "No sessions yet");
  const page = await old.context().newPage();
  await page.goto(`${server.url}/#token=${newer}`);
  await shows(page.getByRole("main"), "No sessions yet");
  await cairn.tokens.revoke(id);
  await link(old, "Usage").click();
  await shows(old.getByRole("main"), "expired or been revoked");
  await page.reload();
  await shows(page.getByRole("main"), "No sessions yet");
});

it("says that a revoked token is revoked or expired, typed or in a link", async () => {
  const { cairn, visit } = await newUser();
  const { id, token } = await cairn.tokens.create({ scopes: ["read"] });
  await cairn.tokens.revoke(id);
  await shows((await visit({ token })).getByRole("alert"), "it has expired, has been revoked");
});

it("stays signed in when a dead link is opened, in this tab or a new one", async () => {
  const { cairn, visit } = await newUser();
  const { id, token } = await cairn.tokens.create({ scopes: ["read"] });
  await cairn.tokens.revoke(id);
  const page = await visit();
  await shows(page.getByRole("main"), "No sessions yet");
  for (const tab of [page, await page.context().newPage()]) {
    await tab.goto(`${server.url}/#token=${token}`);
    await shows(tab.getByRole("alert"), "expired or been revoked, so you are still signed in");
    await link(tab, "Usage").click();
    await shows(tab.getByRole("main"), "Saved and stored");
  }
  await page.goto(`${server.url}/#share=cairn_share_${"0".repeat(32)}`);
  await shows(page.getByRole("main"), "It has ended, was revoked");
  await link(page, "Cairn").click();
  await shows(page.getByRole("main"), "No sessions yet");
});

it("says that it could not check a stored token, and signs in once it can", async () => {
  const page = await (await newUser()).visit();
  await shows(page.getByRole("main"), "No sessions yet");
  await page.route("**/v1/me", (route) => route.abort());
  await page.reload();
  await shows(page.getByRole("alert"), "The server did not answer");
  await page.unroute("**/v1/me");
  await shows(page.getByRole("main"), "No sessions yet");
});

it("offers a read-only token nothing that writes", async () => {
  const { cairn, visit } = await newUser();
  const page = await visit({ token: (await cairn.tokens.create({ scopes: ["read"] })).token });
  await shows(page.getByRole("main"), "No sessions yet");
  expect(await page.locator(".copy-line").count()).toBe(0);
  const metadata = { agentSessionId: "run" };
  await cairn.checkpoints.save({ session: "run", metadata, parts: { history: { text: "" } } });
  await page.goto(`${server.url}/#session=run`);
  await shows(page.locator(".copy-line"), "cairn restore");
  expect(await page.locator(".action").allInnerTexts()).toEqual(["Export session", "Compare", "Export"]);
  await shows(page.getByRole("banner"), "Sessions read only");
});

it("offers a token for one session no link that leads out of it", async () => {
  const { cairn, visit } = await newUser();
  const source = await cairn.checkpoints.save({ session: "team", parts: { history: { text: "Hello\n" } } });
  const forked = await cairn.checkpoints.fork(source.id, { session: "run", parentSession: "team" });
  await cairn.checkpoints.fork(forked.id, { session: "run/inside", parentSession: "run" });
  const { token } = await cairn.tokens.create({ scopes: ["read", "write", "manage"], session: "run" });
  const page = await visit({ token, session: "run" });
  await shows(page.getByRole("main"), "fork of team in team");
  await shows(pane(page), "Hello");
  await link(page, "run/inside").waitFor();
  expect(await page.getByRole("link", { name: /team|Usage|^#/ }).count()).toBe(0);
  await page.goto(`${server.url}/#usage`);
  await shows(page.getByRole("main"), "This token cannot see usage");
});

it("says when the server cannot be reached, and recovers", async () => {
  const page = await (await newUser()).visit();
  await shows(page.getByRole("main"), "No sessions yet");
  await page.context().setOffline(true);
  await link(page, "Usage").click();
  await shows(page.getByRole("alert"), "The server did not answer");
  await page.context().setOffline(false);
  await button(page, "Try again").click();
  await shows(page.getByRole("main"), "Saved and stored");
});

it("serves the page under a policy that allows only its own files", async () => {
  const policy = (await fetch(`${server.url}/`)).headers.get("content-security-policy");
  expect(policy).toContain("default-src 'none'; script-src 'self';");
  expect(policy).toContain("frame-ancestors 'none'");
  expect(policy).not.toMatch(/unsafe|\*|https?:|data:/);
});

import { button, link, shows, useBrowser } from "./harness.js";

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

it("says which scope a read-only token lacks", async () => {
  const { cairn, visit } = await newUser();
  await cairn.checkpoints.save({ session: "run" });
  const { token } = await cairn.tokens.create({ scopes: ["read"], session: "run" });
  const page = await visit({ token });
  await link(page, "run").click();
  expect(await button(page, "Delete").getAttribute("title")).toContain("delete scope");
  expect(await button(page, "Fork").isDisabled()).toBe(true);
  await link(page, "Usage").click();
  await shows(page.getByRole("main"), "manage scope");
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

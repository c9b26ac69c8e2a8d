import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { Cairn } from "../../src/client/index.js";
import { useServer } from "../harness/server.js";
import { launchChromium } from "./chromium.js";

/** The real Worker and a real Chromium, for one test file. */
export function useBrowser() {
  const server = useServer();
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());

  /**
   * Opens an address in a new browser profile. The test fails if the page throws, breaks its content security policy,
   * or sends a request to another origin or with a secret in its URL.
   */
  async function open(address, options = {}) {
    const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, ...options });
    context.setDefaultTimeout(20_000);
    const page = await context.newPage();
    const fields = new URLSearchParams(address.slice(1));
    const secret = fields.get("token") ?? fields.get("share");
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (message) => /Content Security Policy|Trusted/i.test(message.text()) && faults.push(message.text()),
    );
    context.on("request", (request) => {
      const url = request.url().split("#")[0];
      if (new URL(url).origin !== server.url || (secret && url.includes(secret))) faults.push(`Requested ${url}`);
    });
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    await page.goto(`${server.url}/${address}`);
    return Object.assign(page, { faults });
  }

  /** A new owner, with a client and a way to open the page as that owner. */
  async function newUser() {
    const { token } = await server.newOwner();
    return {
      token,
      cairn: new Cairn({ url: server.url, token }),
      visit: (fields = {}, options = {}) => open(`#${new URLSearchParams({ token, ...fields })}`, options),
    };
  }
  return { server, open, newUser };
}

/** Waits until an element's text, with its white space collapsed, contains this. */
export function shows(locator, text) {
  return expect.poll(async () => (await locator.innerText()).replace(/\s+/g, " ")).toContain(text);
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: true });
export const selectedRow = (page) => page.getByRole("option", { selected: true }).and(page.locator(".row"));
export const row = (page, sequence) => page.getByRole("option", { name: new RegExp(`^#${sequence}\\b`) });
export const pane = (page) => page.getByRole("region", { name: "Checkpoint", exact: true });
export const jsonl = (...records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

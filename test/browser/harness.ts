import axe from "axe-core";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { Cairn } from "../../src/client/index.js";
import { newMachine } from "../cli/harness.js";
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
  async function newUser(owner = {}) {
    const { token } = await server.newOwner(owner);
    return {
      token,
      cairn: new Cairn({ url: server.url, token }),
      /** A temporary home in which the real CLI runs as this owner. */
      machine: () => newMachine({ CAIRN_URL: server.url, CAIRN_TOKEN: token }),
      visit: (fields = {}, options = {}) => open(`#${new URLSearchParams({ token, ...fields })}`, options),
    };
  }
  return { server, open, newUser };
}

/** Waits until an element's text, with its white space collapsed, contains this. */
export function shows(locator, text) {
  return expect.poll(async () => (await locator.innerText()).replace(/\s+/g, " ")).toContain(text);
}

/** Makes the page look for changes now, as it does when its tab is shown again, and not at its next turn in 5 seconds. */
export const lookAgain = (page) => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));

/** Fails if axe-core finds a fault in the page as it is now, or if anything is wider than its box. */
export async function expectAccessible(page) {
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate(axe.source);
  const faults = await page.evaluate(async () => {
    const { violations } = await globalThis.axe.run({ preload: false, resultTypes: ["violations"] });
    const boxes = [...document.querySelectorAll("html, main, section, dialog")];
    return [
      ...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 160)}`)),
      ...boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => `too wide: ${box.className}`),
    ];
  });
  expect(faults).toEqual([]);
}

export const PHONE = { viewport: { width: 360, height: 700 } };
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const link = (scope, name) => scope.getByRole("link", { name, exact: true });
export const selectedRow = (page) => page.getByRole("option", { selected: true }).and(page.locator(".row"));
export const row = (page, sequence) => page.getByRole("option", { name: new RegExp(`^#${sequence}\\b`) });
export const pane = (page) => page.getByRole("region", { name: "Checkpoint", exact: true });
export const jsonl = (...records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

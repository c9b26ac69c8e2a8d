// Takes the README's picture, of the example data. `npm run screenshot` bundles and runs this.
import { Cairn } from "../../src/client/index.js";
import buildWorker from "../harness/build.js";
import { TestServer } from "../harness/server.js";
import { launchChromium } from "./chromium.js";
import { EXAMPLE, saveExample } from "./example.js";

await buildWorker();
const browser = await launchChromium();
const server = new TestServer();
try {
  await server.start();
  const { token } = await server.newOwner({ name: "example" });
  const saved = await saveExample(new Cairn({ url: server.url, token }), () => server.advance(95));
  const page = await browser.newPage({ viewport: { width: 1320, height: 736 }, deviceScaleFactor: 2, locale: "en-GB" });
  await page.clock.setFixedTime(Date.parse(saved.at(-1).createdAt) + 180_000);
  await page.goto(`${server.url}/#token=${token}&session=${EXAMPLE}&at=${saved[9].id}`);
  await page.getByRole("button", { name: "2 failed" }).waitFor();
  await page.getByRole("option", { name: "#3 Reproduce the wrong total 1 error" }).waitFor();
  await page.getByRole("listbox").blur();
  await page.screenshot({ path: "docs/timeline.png" });
} finally {
  await browser.close();
  await server.stop();
}

import { useBrowser } from "./harness.js";

const { open } = useBrowser();

test("/docs shows the routes and can try one, without reaching another origin", async () => {
  const page = await open("docs");
  await page.locator('[data-path="/v1/verify"]').waitFor();
  await page.locator('[data-path="/health"]').click();
  await page.getByRole("button", { name: "Try it out" }).click();
  await page.getByRole("button", { name: "Execute" }).click();
  expect(await page.locator(".live-responses-table").innerText()).toContain('"status": "ok"');
});

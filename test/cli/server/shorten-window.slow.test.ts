import { spawn } from "node:child_process";
import { once } from "node:events";
import { TestServer } from "../../harness/server.js";

/** Starts `cairn serve` on a data folder, stops it once it is up, and returns what it printed to stderr. */
async function serveOnce(data: string, env = {}) {
  const args = ["dist/cli.js", "serve", "--port", "0", "--data", data];
  const child = spawn(process.execPath, args, { env: { HOME: data, ...env } });
  const stderr = child.stderr.toArray();
  await once(child.stdout, "data");
  child.kill();
  return (await stderr).join("");
}

test("cairn serve shortens the window only when it is told to, and says how many checkpoints that expires", async () => {
  const server = await new TestServer({ CAIRN_RETENTION_DAYS: "90" }).start();
  onTestFinished(() => server.stop());
  const owner = await server.newOwner();
  await server.advance(-45 * 86_400);
  for (const session of ["a", "b"]) await owner.save({ session });
  await server.runtime.miniflare.dispose();

  expect(await serveOnce(server.data)).not.toContain("shortens");
  expect(await serveOnce(server.data, { CAIRN_RETENTION_DAYS: "30" })).toContain(
    "from 90 to 30 days. That expires 2 checkpoints",
  );
  await server.start();
  expect(await owner.list("/v1/checkpoints")).toEqual([]);
});

import { expect, test } from "vitest";
import { useServer } from "../../harness/server.js";

const server = useServer();

test("a session's list starts below beforeSequence, which needs a session", async () => {
  const owner = await server.newOwner();
  for (const name of "abcd") await owner.save({ session: "s", name });
  const page = (more) => owner.ok("GET", `/v1/checkpoints?session=s&beforeSequence=4&limit=2${more}`);
  const first = await page("");
  const second = await page(`&cursor=${first.nextCursor}`);
  expect([...first.items, ...second.items].map(({ name }) => name)).toEqual(["c", "b", "a"]);
  expect((await owner.send("GET", "/v1/checkpoints?beforeSequence=4")).status).toBe(400);
});

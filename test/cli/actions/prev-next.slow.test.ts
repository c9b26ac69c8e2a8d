import { expect, test } from "vitest";
import { useServer } from "../../harness/server.js";
import { newMachine } from "../harness.js";

const server = useServer();

test("prev and next step through a session with roles, and come back to where it stood", async () => {
  const owner = await server.newOwner();
  const save = (key) => owner.save({ session: "run", key, role: "main", parts: { state: { text: key } } });
  const [, , last] = [await save("k1"), await save("k2"), await save("k3")];
  const { ok } = newMachine({ CAIRN_URL: server.url, CAIRN_TOKEN: owner.token, CAIRN_SESSION: "run" });
  const heads = [];
  for (const command of ["prev", "prev", "next", "next"]) {
    await ok([command, "--conversation-only"]);
    heads.push(await owner.ok("GET", "/v1/sessions/run/latest?include=parts"));
  }
  expect(heads.map(({ parts }) => parts.state.text)).toEqual(["k2", "k1", "k2", "k3"]);
  expect(heads.at(-1).id).toBe(last.id);
});

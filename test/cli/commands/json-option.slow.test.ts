import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { useServer } from "../../harness/server.js";
import { newMachine } from "../harness.js";

const server = useServer();
const EXACT = '{"id":1234567890123456789}';
/** The same double. */
const NEIGHBOUR = '{"id":1234567890123456788}';

test("digits survive every JSON option, the filters that find them, and the output", async () => {
  const { token } = await server.newOwner();
  const machine = newMachine({ CAIRN_URL: server.url, CAIRN_TOKEN: token, CAIRN_SESSION: "run" });
  const printed = async (...args) => (await machine.ok(args)).stdout.replace(/\s/g, "");
  writeFileSync(join(machine.root, "exact.json"), `\ufeff${EXACT}`);
  writeFileSync(join(machine.root, "state.json"), "{}");

  await machine.ok(["save", "--part", "state=state.json", "--metadata", "@exact.json"]);
  await machine.ok(["sessions", "set", "run", "--vars", "@-", "--metadata", EXACT], { input: EXACT });
  await machine.ok(["fork", "latest", "copy", "--patch", "state=@exact.json"]);

  expect(await printed("cat", "latest", "state", "--session", "copy")).toBe(EXACT);
  expect(await printed("show")).toContain(EXACT);
  expect(await printed("list", "--json", "--metadata", EXACT)).toContain(`"metadata":${EXACT}`);
  expect(await printed("list", "--json", "--metadata", NEIGHBOUR)).toBe("[]");
  expect(await printed("sessions", "--json", "--metadata", "@exact.json")).toContain(`"vars":${EXACT}`);
  expect(await printed("sessions", "--json", "--metadata", NEIGHBOUR)).toBe("[]");
});

import { expectError } from "../../harness/errors.js";
import { emptyStore } from "../../harness/leftovers.js";
import { keyEntry, statusOf } from "../../harness/operations.js";
import { useServer } from "../../harness/server.js";

const server = useServer({ CAIRN_GC_GRACE_SECONDS: "1000" });
const encrypt = (...ids) => server.configure({ CAIRN_ENCRYPTION_KEYS: ids.map((id) => keyEntry(id)).join() });
const keyOf = async (id) => (await statusOf(server)).keys.find((key) => key.id === id);
const storedText = async () =>
  JSON.stringify(await server.sql("SELECT fields, vars FROM checkpoints UNION ALL SELECT '', vars FROM session_vars"));
beforeEach(() => emptyStore(server));

const OWN = { name: "own", notes: "secret note\n\ud83d", vars: { own: "secret ü" }, metadata: { notes: "searched" } };

/** An owner with text that came in by every way that there is, and a function that reads it all. */
async function fill() {
  const owner = await server.newOwner();
  await owner.ok("PUT", "/v1/sessions/s", { vars: { shared: "secret var" } });
  const first = await owner.save({ session: "s", volumes: [{ name: "v", driver: "git", mountPath: "/secret" }] });
  await owner.ok("PATCH", `/v1/checkpoints/${first.id}`, { notes: "secret patch" });
  const own = await owner.save({ session: "s", ...OWN });
  await owner.ok("POST", `/v1/checkpoints/${own.id}/fork`, { session: "fork" });
  await owner.ok("POST", "/v1/imports?session=copy", (await owner.send("GET", "/v1/sessions/s/export")).bytes);
  const read = async () => [
    ...(await owner.list("/v1/checkpoints?order=asc")),
    ...(await owner.list("/v1/sessions?order=asc")),
  ];
  return { owner, first, own, read };
}

test("with a key, vars, notes and volumes are not in D1 in clear, and read, fork, export, filter and diff as before", async () => {
  await encrypt("a");
  const { owner, first, own, read } = await fill();
  expect(await storedText()).not.toContain("secret");
  const inherited = { notes: "secret patch", vars: { shared: "secret var" }, volumes: [{ mountPath: "/secret" }] };
  const sessions = [{ vars: inherited.vars }, { vars: OWN.vars }, { vars: inherited.vars }];
  expect(await read()).toMatchObject([inherited, OWN, OWN, inherited, OWN, ...sessions]);
  expect(await owner.list("/v1/checkpoints?name=own&session=s")).toMatchObject([OWN]);
  expect(JSON.stringify((await owner.ok("GET", `/v1/checkpoints/${first.id}/diff/${own.id}`)).vars)).toContain(
    "secret ü",
  );
});

test("the sweep encrypts earlier text and moves it to a new key, and the old key is needed until then", async () => {
  await encrypt();
  const { owner, read } = await fill();
  // These are more than one step of the sweep takes.
  for (let count = 0; count < 20; count++)
    await owner.save({ session: "large", vars: { count, text: "secret".repeat(10_000) } });
  const before = await read();
  await encrypt("old");
  await server.sweep();
  expect(await storedText()).not.toContain("secret");

  await server.advance(2000);
  await encrypt("new");
  expect(expectError(await owner.send("GET", "/v1/sessions/s"), 503, "UNAVAILABLE").details.keyId).toBe("old");
  await server.sweep();
  expect(await keyOf("old")).toMatchObject({ state: "missing", retirable: false });
  await encrypt("new", "old");
  expect(await keyOf("old")).toMatchObject({ retirable: false, retirableAt: null });
  await server.sweep();
  expect(await keyOf("old")).toMatchObject({ retirable: false, retirableAt: expect.any(String) });
  await server.advance(1001);
  expect(await keyOf("old")).toMatchObject({ retirable: true });
  await encrypt("new");
  expect(await read()).toEqual(before);
});

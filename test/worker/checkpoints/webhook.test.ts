import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
let owner = server.client();
beforeEach(async () => {
  owner = await server.newOwner();
  await owner.ok("PUT", "/v1/sessions/run", { vars: { user: "u" } });
});
const volume = { name: "code", driver: "git", mountPath: "/w", snapshot: { branch: "run-1", commitId: "not a hash" } };
const body = { runId: "run", sessionId: "claude-1", sessionHistory: '{"a":"é"}\n', volumeSnapshots: [volume] };
const hook = (changes = {}) => owner.send("POST", "/api/webhooks/agent/checkpoints", { ...body, ...changes });

test("saves the history, the volumes and the session's vars, and ignores unknown fields", async () => {
  const bare = { name: "data", driver: "git", mountPath: "/d" };
  const response = await hook({ extra: 1, metadata: 5, volumeSnapshots: [{ ...volume, extra: 1 }, bare] });
  expect([response.status, response.body]).toEqual([200, { checkpointId: expect.any(String), volumeSnapshots: 2 }]);
  const saved = await owner.ok("GET", "/v1/sessions/run/latest?include=parts");
  expect(saved).toMatchObject({ id: response.body.checkpointId, parts: { history: { text: body.sessionHistory } } });
  expect([saved.vars, saved.metadata, saved.volumes]).toEqual([
    { user: "u" },
    { agentSessionId: "claude-1" },
    [volume, bare],
  ]);
});

test("a run has one webhook checkpoint: the same body gives its id, even days later, and another is refused", async () => {
  const [first, second] = await Promise.all([hook(), hook()]);
  await server.advance(5 * 86_400);
  await server.sweep();
  expect([second.body, (await hook()).body]).toEqual([first.body, first.body]);
  for (const change of [{ sessionHistory: "other" }, { sessionId: "other" }, { volumeSnapshots: [] }])
    expectError(await hook(change), 409, "CONFLICT");
  expect(await owner.list("/v1/checkpoints")).toHaveLength(1);
});

test("errors come in vm0's order, with its messages", async () => {
  const bad = { runId: "", sessionId: undefined, sessionHistory: "", volumeSnapshots: {} };
  for (const [field, message] of Object.entries({
    runId: "Missing runId",
    sessionId: "Missing sessionId",
    sessionHistory: "Missing sessionHistory",
    volumeSnapshots: "Missing or invalid volumeSnapshots array",
  })) {
    expect(expectError(await hook(bad), 400, "BAD_REQUEST").message).toBe(message);
    bad[field] = field === "runId" ? "unknown" : body[field];
  }
  expect(expectError(await hook(bad), 404, "NOT_FOUND").message).toBe("Agent run not found");
  expectError(await hook({ sessionHistory: null }), 400, "BAD_REQUEST", "Missing sessionHistory");
  expectError(await hook({ sessionHistory: "x".repeat(16 << 20) }), 413, "TOO_LARGE", "/v1/uploads");
  expect((await hook({ volumeSnapshots: [] })).body.volumeSnapshots).toBe(0);
  expect(await owner.list("/v1/sessions")).toHaveLength(1);
});

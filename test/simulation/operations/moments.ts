import assert from "node:assert/strict";
import { base64 } from "../../harness/data.js";
import type { Agent } from "../agent.js";

/**
 * Saves a thread whose main, companion, call and pending write share their bytes, forks that whole moment, and deletes the
 * thread. The fork must still have all of it. Both sessions are gone at the end, so the model need not know of them.
 */
export async function forkMoment(agent: Agent) {
  const [thread, fork] = [agent.newName("thread"), agent.newName("moment")];
  const post = async (path: string, body) => {
    const response = await agent.send("POST", path, body, { "idempotency-key": agent.newName("step") });
    assert.equal(response.status, 201, response.bytes.toString());
    return response.json();
  };
  const shared = agent.newContent();
  const main = await post("/v1/checkpoints", {
    session: thread,
    role: "main",
    key: "1",
    parts: { state: { base64: base64(shared), pieces: [shared.length] } },
  });
  const expected = new Map([["1/parts/state", shared]]);
  const sharedAndMore = (path: string) => {
    const more = agent.newContent();
    expected.set(path, Buffer.concat([shared, more]));
    return { base64: base64(more), pieces: [[0, 0, shared.length], more.length] };
  };
  for (const [key, role] of [
    ["2", "companion"],
    ["3", "call"],
  ]) {
    await post("/v1/checkpoints", {
      session: thread,
      namespace: role,
      role,
      key,
      caller: "1",
      sources: [{ checkpoint: main.id, part: "state" }],
      parts: { state: sharedAndMore(`${key}/parts/state`) },
      attachments: { [key]: { write: sharedAndMore(`${key}/attachments/write`) } },
    });
  }
  await post(`/v1/checkpoints/${main.id}/fork`, { session: fork });
  await agent.send("DELETE", `/v1/sessions/${thread}`);
  if (agent.oneIn(3)) await agent.world.request("admin", "POST", "/v1/admin/sweep");

  const copies = new Map((await agent.list(`/v1/checkpoints?session=${fork}`)).map(({ key, id }) => [key, id]));
  for (const [path, bytes] of expected) {
    const [key, ...rest] = path.split("/");
    const response = await agent.send("GET", `/v1/checkpoints/${copies.get(key)}/${rest.join("/")}`);
    assert.ok(response.status === 200 && response.bytes.equals(bytes), `${fork} has lost ${path}`);
  }
  await agent.send("DELETE", `/v1/sessions/${fork}`);
}

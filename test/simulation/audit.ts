// The checks that run between rounds, while no other request is under way.
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { Agent } from "./agent.js";
import { type Expected, NO_POLICY, OwnerModel } from "./model.js";
import { checkParts } from "./operations/reads.js";

/** Checks that each session has one of the policies that it may have, and settles which. */
async function auditPolicies(agent: Agent) {
  const { model } = agent;
  const stored = new Map((await agent.list("/v1/sessions?order=asc")).map(({ id, retention }) => [id, retention]));
  for (const [name, session] of model.sessionModels) {
    const policy = stored.get(name) ?? NO_POLICY;
    // A session with no live checkpoint may have been removed for being empty.
    const mustHaveLasted = model.checkpointsOf(name).some((one) => agent.stateOf(one) === "live");
    const isExpected = session.policies.some((expected) => isDeepStrictEqual(expected, policy));
    assert.ok(isExpected || !mustHaveLasted, `${name} has the policy ${JSON.stringify(policy)}`);
    if (isExpected && session.policies.length === 1) continue;
    model.fixExpiries(agent.world.now);
    session.policies = [policy];
  }
}

/** Takes the store's word for the parts that a checkpoint inherited from a save whose answer never came. */
async function learnParts(agent: Agent, checkpoint: Expected, names: string[]) {
  assert.ok(agent.model.unanswered > 0, `${checkpoint.id} descends from a checkpoint that nobody saved`);
  checkpoint.parts = new Map();
  for (const name of names) {
    const change = checkpoint.changes?.[name];
    const stored = async () => (await agent.send("GET", `/v1/checkpoints/${checkpoint.id}/parts/${name}`)).bytes;
    checkpoint.parts.set(name, change && !change.append ? change.bytes : await stored());
  }
}

/** Checks that the owner has exactly the model's live checkpoints, with the model's bytes, and that its usage agrees. */
export async function audit(agent: Agent) {
  const { model } = agent;
  await auditPolicies(agent);
  const before = new Map([...model.checkpoints.values()].map((one) => [one, agent.stateOf(one)]));
  const listed = new Map((await agent.list("/v1/checkpoints?include=deltas")).map((item) => [item.id, item]));
  assert.equal((await agent.send("GET", "/v1/usage")).json().checkpoints, listed.size);
  for (const item of [...listed.values()].reverse()) {
    const checkpoint = model.checkpoints.get(item.id);
    assert.ok(checkpoint, `${item.id} (${item.name}) was never acknowledged, or is a duplicate`);
    assert.equal(item.pinned, checkpoint.pinned, `the pin of ${item.id} is wrong`);
    if (!model.partsOf(checkpoint)) await learnParts(agent, checkpoint, Object.keys(item.parts));
  }
  for (const item of listed.values()) checkParts(model, item);
  for (const [checkpoint, state] of before) {
    if (listed.has(checkpoint.id)) assert.notEqual(state, "gone", `${checkpoint.id} should be gone`);
    else assert.notEqual(agent.stateOf(checkpoint), "live", `${checkpoint.id} should be live`);
    checkpoint.state = listed.has(checkpoint.id) ? "live" : "gone";
    checkpoint.surplus = false;
  }
  for (const session of model.sessionModels.keys()) model.noteSurplus(session);
}

/** After a full sweep, checks that `maxCount` has left only the newest checkpoints, the pinned ones and the head. */
export async function auditSurplus(agent: Agent) {
  for (const { id, retention } of await agent.list("/v1/sessions?order=asc")) {
    if (retention.maxCount === null) continue;
    const head = (await agent.send("GET", `/v1/sessions/${id}/latest`)).json().id;
    const older = (await agent.list(`/v1/checkpoints?session=${id}`)).slice(retention.maxCount);
    assert.ok(
      older.every((one) => one.pinned || one.id === head),
      `${id} keeps more than its maxCount`,
    );
  }
}

/** Exports the owner's sessions into a new owner, and checks that each comes out with the same bytes. */
export async function auditArchives(agent: Agent) {
  const { world } = agent;
  const { owner, token } = (await world.request("admin", "POST", "/v1/admin/owners", { name: "copy" })).json();
  const copy = new Agent(world, new OwnerModel(owner.id, token));
  for (const { id } of (await agent.send("GET", "/v1/sessions?limit=3")).json().items) {
    const archive = (await agent.send("GET", `/v1/sessions/${id}/export`)).bytes;
    const imported = await copy.send("POST", "/v1/imports", archive);
    assert.equal(imported.status, 201, imported.bytes.toString());
    const newest = async (from: Agent) =>
      (await from.send("GET", `/v1/checkpoints?session=${id}&include=parts,attachments&limit=3`))
        .json()
        .items.map(({ sequence, parts, attachments }) => ({ sequence, parts, attachments }));
    assert.deepEqual(await newest(copy), await newest(agent), `the import of ${id} differs`);
  }
  await world.request("admin", "DELETE", `/v1/admin/owners/${owner.id}?force=true`);
}

export async function auditStoredBytes(sql: (text: string) => Promise<unknown[]>) {
  const drifted = await sql(`SELECT id FROM owners o WHERE frozen IS NULL AND stored_bytes <>
    (SELECT total(p.size) FROM packs p JOIN logs l ON l.id = p.log WHERE l.owner = o.id) +
    (SELECT total(t.size) FROM tails t JOIN logs l ON l.id = t.log WHERE l.owner = o.id)`);
  assert.deepEqual(drifted, [], "an owner's stored bytes have drifted");
}

import assert from "node:assert/strict";
import type { Agent } from "../agent.js";
import { NO_POLICY } from "../model.js";
import { save } from "./saves.js";

/** Posts an archive until it is imported. A repeat after a lost answer finds the session there. */
async function importAs(agent: Agent, session: string, archive: Buffer) {
  let response = await agent.send("POST", `/v1/imports?session=${session}`, archive);
  while (response.status === 202)
    response = await agent.send("POST", `/v1/imports?session=${session}`, { uploads: response.json().uploads });
  const allowed = response.retried ? [200, 201, 409] : [201];
  assert.ok(allowed.includes(response.status), `${response.status} ${response.bytes}`);
}

/**
 * Exports a session while others write to it, and imports it under a new name. The copy must have every checkpoint that
 * was live throughout, and none that was gone before. It joins the model, so later operations read it and build on it.
 */
export async function copySession(agent: Agent) {
  const { model, world } = agent;
  const source = agent.pickCheckpoint()?.session;
  if (!source) return save(agent);
  const { policyChanges } = model;
  const originals = model.checkpointsOf(source);
  const before = new Map(
    originals.map((one) => [one.name, { ...one, state: agent.stateOf(one), attachments: new Map(one.attachments) }]),
  );
  const exported = await agent.send("GET", `/v1/sessions/${source}/export`);
  const liveThroughout = originals.filter((one) => agent.stateOf(one) === "live");
  const samePin = new Set(
    originals.filter((one) => one.pinChanges === before.get(one.name).pinChanges).map((one) => one.name),
  );
  if (exported.status !== 200)
    return assert.ok(exported.status === 404 && liveThroughout.length === 0, exported.bytes.toString());

  const session = agent.newName("import");
  const startedAt = world.now;
  await importAs(agent, session, exported.bytes);
  const bornAt: [number, number] = [startedAt, world.now];
  const found = await agent.send("GET", `/v1/sessions/${session}`);
  // An empty session may be removed at once.
  if (found.status === 404) return assert.deepEqual(liveThroughout, []);
  const { retention } = found.json();
  const copies = await agent.list(`/v1/checkpoints?session=${session}`);

  Object.assign(model.session(session), { head: undefined, policies: [retention] });
  for (const copy of copies.reverse()) {
    const original = before.get(copy.name);
    assert.notEqual(original?.state, "gone", `${copy.name} is exported after it went`);
    if (original) assert.deepEqual([copy.key, copy.ttlSeconds], [original.key, original.ttlSeconds]);
    if (samePin.has(copy.name) && original.pinned !== undefined) assert.equal(copy.pinned, original.pinned);
    model.add(copy, {
      bornAt,
      state: model.policiesUnchangedSince(policyChanges) ? "live" : "unsure",
      attachments: original?.attachments ?? new Map(),
      attachedInSave: original?.attachedInSave ?? new Map(),
    });
  }
  const shortestLife = Math.min(...model.livesOf({ session, pinned: false, ttlSeconds: null }));
  if (retention.maxCount === null && startedAt + shortestLife > world.now) {
    for (const { name } of liveThroughout)
      assert.ok(
        copies.some((copy) => copy.name === name),
        `the import of ${source} lacks ${name}`,
      );
  }
  // The list may have left out newer checkpoints that had expired, and that still count.
  if (retention.maxCount !== null) for (const one of model.checkpointsOf(session)) one.surplus = true;
  if (copies.length === 0) model.session(session).policies.push(NO_POLICY);
  model.startUsing(session);
}

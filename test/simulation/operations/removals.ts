// Restoring and deleting.
import assert from "node:assert/strict";
import type { Agent } from "../agent.js";
import { type Expected, NO_POLICY } from "../model.js";
import { save } from "./saves.js";

export async function restore(agent: Agent) {
  const target = agent.pickCheckpoint();
  if (!target) return save(agent);
  const request = () =>
    agent.requestOnCheckpoints([target], () => agent.send("POST", `/v1/checkpoints/${target.id}/restore`));
  await agent.requestOnHead(target.session, request, (response) => (response.status === 200 ? target.id : undefined));
}

/**
 * Deletes checkpoints. A 404 at the first try is a loss, unless they have expired or another request was removing them.
 * Without `force`, a pin must refuse it, and nothing else may.
 */
async function requestRemoval(agent: Agent, session: string, path: string, targets: Expected[], force: boolean) {
  const claims = targets.map((one) => ({ one, before: { ...one, state: agent.stateOf(one) }, was: one.state }));
  for (const one of targets) {
    one.removals++;
    if (one.state === "live") one.state = "unsure";
  }
  const { policyChanges } = agent.model;
  const request = () => agent.send("DELETE", `${path}?force=${force}`);
  await agent.requestOnHead(session, request, (response, head) => {
    assert.ok([200, 404, ...(force ? [] : [409])].includes(response.status), response.bytes.toString());
    for (const { one, before, was } of claims) {
      const isAlone =
        one.removals === before.removals + 1 &&
        agent.model.policiesUnchangedSince(policyChanges) &&
        one.pinChanges === before.pinChanges &&
        before.pinned !== undefined;
      if (response.status === 409) {
        assert.ok(before.pinned !== false || one.pinChanges !== before.pinChanges, `${one.id} is pinned by nobody`);
        if (isAlone) one.state = was;
        continue;
      }
      const isLive = isAlone && agent.stateOf({ ...one, state: was }) === "live";
      assert.ok(response.status === 200 || response.retried || !isLive, `${one.id} is lost`);
      assert.ok(response.status === 404 || before.state !== "gone", `${one.id} is deleted after it went`);
      assert.ok(response.status === 404 || force || !one.pinned, `${one.id} is deleted in spite of its pin`);
      one.state = "gone";
      one.deleted ||= response.status === 200;
    }
    if (response.status === 409) return head;
    return response.status === 200 ? response.json().head : undefined;
  });
}

export function remove(agent: Agent) {
  const target = agent.pickCheckpoint();
  if (!target) return save(agent);
  return requestRemoval(agent, target.session, `/v1/checkpoints/${target.id}`, [target], agent.oneIn(2));
}

export async function removeSession(agent: Agent) {
  const { model } = agent;
  const name = agent.pick(model.sessions);
  const session = model.session(name);
  const targets = model.checkpointsOf(name).filter((one) => agent.stateOf(one) !== "gone");
  const { policyChanges } = model;
  model.fixExpiries(agent.world.now);
  session.deletions++;
  session.deleting++;
  session.policies = [...session.policies, NO_POLICY];
  await requestRemoval(agent, name, `/v1/sessions/${name}`, targets, true);
  session.deleting--;
  if (model.policiesUnchangedSince(policyChanges)) session.policies = [NO_POLICY];
}

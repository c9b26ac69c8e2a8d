// Pins, policies, the sweep and the clock.
import assert from "node:assert/strict";
import type { Agent } from "../agent.js";
import { NO_POLICY, type Policy } from "../model.js";
import { save } from "./saves.js";

const DAY_SECONDS = 86_400;

/** Pins or unpins. Without `force`, unpinning must be refused if it would delete the checkpoint, and only then. */
export async function pin(agent: Agent) {
  const unpins = agent.oneIn(2);
  const target = agent.pickCheckpoint(({ pinned }) => pinned === unpins);
  if (!target) return save(agent);
  const force = agent.oneIn(2);
  const withoutPin = () => agent.stateOf({ ...target, pinned: false, surplus: false });
  const [before, beforeWithoutPin, { policyChanges }] = [agent.stateOf(target), withoutPin(), agent.model];
  target.state = agent.stateOf({ ...target, surplus: false });
  target.pinned = undefined;
  target.pinChanges++;
  const response = await agent.send("PATCH", `/v1/checkpoints/${target.id}?force=${force}`, { pinned: !unpins });
  const isUndisturbed = agent.model.policiesUnchangedSince(policyChanges);

  if (response.status === 404) {
    assert.notEqual(agent.stateOf(target), "live", `${target.id} is lost`);
    if (target.state === "live") target.state = "unsure";
  } else if (response.status === 409) {
    assert.ok(
      unpins && !force && (withoutPin() !== "live" || target.surplus || !isUndisturbed),
      response.bytes.toString(),
    );
  } else {
    assert.equal(response.status, 200, response.bytes.toString());
    assert.notEqual(before, "gone", `${target.id} is changed after it went`);
    const letsItGo = unpins && !force && beforeWithoutPin === "gone" && isUndisturbed && target.removals === 0;
    assert.ok(!letsItGo, `${target.id} is unpinned past its window`);
    // If it expired while it was being pinned, another request may have been told so.
    if (!unpins && target.state === "live" && withoutPin() !== "live") target.state = "unsure";
  }
  target.pinned = response.status === 200 ? !unpins : response.status === 409;
}

/** Sends a change of the policies of `holder`, a session or the owner. Meanwhile the old or the new one may apply. */
async function changePolicy(agent: Agent, holder: { policies: Policy[] }, policy: Policy, request, after = () => []) {
  const { model, world } = agent;
  model.fixExpiries(world.now);
  model.policyChanges++;
  holder.policies = [...holder.policies, policy];
  const response = await request();
  assert.equal(response.status, 200, response.bytes.toString());
  model.fixExpiries(world.now);
  holder.policies = [policy, ...after()];
  model.policyChanges++;
}

function setSessionPolicy(agent: Agent, name: string, retention: Policy) {
  const { model } = agent;
  const session = model.session(name);
  const { deletions, deleting } = session;
  const request = () => {
    model.noteSurplus(name);
    return agent.send("PUT", `/v1/sessions/${name}`, { retention });
  };
  const ifDeleted = () => (deleting > 0 || session.deletions !== deletions ? [NO_POLICY] : []);
  return changePolicy(agent, session, retention, request, ifDeleted);
}

export async function sessionPolicy(agent: Agent) {
  const { model } = agent;
  if (model.policyChanges % 2 === 1) return save(agent);
  const name = agent.pick(model.sessions);
  const maxAgeSeconds = agent.pick([null, 600, 600, 2 * DAY_SECONDS, 45 * DAY_SECONDS]);
  await setSessionPolicy(agent, name, { maxAgeSeconds, maxCount: agent.pick([null, null, 4, 12]) });
  // What the short window has expired is still stored, and must not come back when the window is long again.
  if (maxAgeSeconds === 600 && model.policyChanges % 2 === 0 && agent.oneIn(2))
    await setSessionPolicy(agent, name, { ...NO_POLICY });
}

export function ownerPolicy(agent: Agent) {
  const { model } = agent;
  if (model.policyChanges % 2 === 1) return save(agent);
  const retention = {
    maxAgeSeconds: agent.pick([null, null, 5 * DAY_SECONDS, 60 * DAY_SECONDS]),
    ceilingSeconds: agent.pick([null, null, 20 * DAY_SECONDS]),
  };
  return changePolicy(agent, model, retention, () =>
    agent.send("PATCH", `/v1/admin/owners/${model.id}`, { retention }, {}, "admin"),
  );
}

/** The cron's sweep, the admin's, or both at once. */
export async function sweep({ world, randomBelow }: Agent) {
  const which = randomBelow(3);
  await Promise.all([
    which !== 0 && world.request("admin", "POST", "/v1/admin/sweep"),
    which !== 1 && world.cron().catch((error) => assert.equal(error.code, "UNAVAILABLE")),
  ]);
}

/** Moves the clock on. The jumps of one round add up to less than a day, which is how long an idempotency key lasts. */
export async function wait({ world, randomBelow }: Agent) {
  world.now += randomBelow(20 * 60_000);
}

// One seed's simulation, run inside workerd. POST { seed, rounds } gives its counts, or its failure.

import assert from "node:assert/strict";
import { base64, noise } from "../harness/data.js";
import { leftovers } from "../harness/leftovers.js";
import { isPack } from "../harness/production.js";
import { OwnerModel } from "./model.js";
import { Agent, WEIGHTS } from "./operations.js";
import { Scheduler } from "./scheduler.js";

const DAY = 86_400_000;
const OWNERS = 3;
const ACTORS = 6;
const OPERATIONS_PER_ACTOR = 25;
const CHOICES = Object.entries(WEIGHTS).flatMap(([name, weight]) => Array(weight).fill(name));

/**
 * Checks that the owner has exactly the model's live checkpoints, with the model's bytes, and that its usage agrees. No
 * other request may be under way.
 */
async function audit(world: Scheduler, model: OwnerModel, agent: Agent) {
  const listed = new Map();
  for (let cursor = ""; cursor !== null; ) {
    const page = (await agent.send("GET", `/v1/checkpoints?include=deltas&limit=100&cursor=${cursor}`)).json();
    for (const item of page.items) listed.set(item.id, item);
    cursor = page.nextCursor;
  }
  for (const item of listed.values()) {
    assert.ok(model.checkpoints.has(item.id), `${item.id} (${item.name}) was never acknowledged, or is a duplicate`);
    agent.checkParts(item);
  }
  for (const checkpoint of model.checkpoints.values()) {
    if (checkpoint.state === "unsure") checkpoint.state = listed.has(checkpoint.id) ? "live" : "gone";
    checkpoint.state = model.stateAt(checkpoint, world.now);
    assert.equal(
      listed.has(checkpoint.id),
      checkpoint.state === "live",
      `${checkpoint.id} should be ${checkpoint.state}`,
    );
  }
  assert.equal((await agent.send("GET", "/v1/usage")).json().checkpoints, listed.size);
}

/** Exports the owner's sessions into a new owner, and checks that each comes out with the same bytes. */
async function auditArchives(world: Scheduler, agent: Agent) {
  const { owner, token } = (await world.request("admin", "POST", "/v1/admin/owners", { name: "copy" })).json();
  const copy = new Agent(world, new OwnerModel(owner.id, token));
  for (const { id } of (await agent.send("GET", "/v1/sessions?limit=3")).json().items) {
    const imported = await copy.send(
      "POST",
      "/v1/imports",
      (await agent.send("GET", `/v1/sessions/${id}/export`)).bytes,
    );
    assert.equal(imported.status, 201, imported.bytes.toString());
    const newest = async (from: Agent) =>
      (await from.send("GET", `/v1/checkpoints?session=${id}&include=parts,attachments&limit=3`))
        .json()
        .items.map(({ sequence, parts, attachments }) => ({ sequence, parts, attachments }));
    assert.deepEqual(await newest(copy), await newest(agent), `the import of ${id} differs`);
  }
  await world.request("admin", "DELETE", `/v1/admin/owners/${owner.id}?force=true`);
}

async function auditStore(env) {
  const { results } = await env.DB.prepare(`SELECT id FROM owners o WHERE stored_bytes <>
    (SELECT total(p.size) FROM packs p JOIN logs l ON l.id = p.log WHERE l.owner = o.id) +
    (SELECT total(t.size) FROM tails t JOIN logs l ON l.id = t.log WHERE l.owner = o.id)`).all();
  assert.deepEqual(results, [], "an owner's stored bytes have drifted");
}

async function sweepFully(world: Scheduler) {
  for (let more = true; more; ) more = (await world.request("admin", "POST", "/v1/admin/sweep")).json().more;
}

async function simulate(env, { seed, rounds }) {
  const world = new Scheduler(env, seed);
  const pick = (items) => items[Math.floor(world.random() * items.length)];
  const faultRate = pick([0, 0.01, 0.03, 0.06]);
  world.settings.CAIRN_GC_GRACE_SECONDS = pick(["0", "0", "600"]);
  const keys = [];
  const owners = [];
  let operations = 0;
  await world.run(async () => {
    while (owners.length < OWNERS) {
      const { owner, token } = (await world.request("admin", "POST", "/v1/admin/owners", { name: "sim" })).json();
      const model = new OwnerModel(owner.id, token);
      owners.push({ model, agent: new Agent(world, model) });
    }
  });

  for (let round = 0; round < rounds; round++) {
    if (world.random() < 0.2) keys.unshift(`k${round}:${base64(noise(round, 32))}`);
    world.settings.CAIRN_ENCRYPTION_KEYS = keys.join();
    world.faultRate = faultRate;
    // Half the work is one owner's, so that requests really meet.
    const actor = async () => {
      for (let done = 0; done < OPERATIONS_PER_ACTOR; done++, operations++)
        await pick([owners[0], ...owners]).agent[pick(CHOICES)]();
    };
    await world.run(...Array(ACTORS).fill(actor));
    world.faultRate = 0;
    await world.run(async () => {
      for (const { model, agent } of owners) await audit(world, model, agent);
    });
    await auditStore(env);
    world.now += pick([1, 1, DAY, 12 * DAY]);
  }

  await world.run(async () => {
    await sweepFully(world);
    for (const { model, agent } of owners) {
      await audit(world, model, agent);
      await auditArchives(world, agent);
      for (const { id } of (await agent.send("GET", "/v1/sessions?limit=100")).json().items)
        await agent.send("DELETE", `/v1/sessions/${id}?force=true`);
    }
    // The first wait lets unused uploads and abandoned staged packs become garbage. The second is their grace period.
    for (const wait of [2 * DAY, DAY]) {
      world.now += wait;
      await sweepFully(world);
    }
  });
  const store = {
    sql: async (text) => (await env.DB.prepare(text).all()).results,
    objects: async () => (await env.BUCKET.list()).objects.filter(isPack),
  };
  assert.deepEqual(await leftovers(store), {});
  await world.run(async () => {
    for (const { model } of owners) await world.request("admin", "DELETE", `/v1/admin/owners/${model.id}?force=true`);
    await sweepFully(world);
  });
  return { operations, ...world.counts, trace: world.trace.digest("hex") };
}

export default {
  async fetch(request, env) {
    try {
      return Response.json(await simulate(env, await request.json()));
    } catch (error) {
      return new Response(error.stack, { status: 500 });
    }
  },
};

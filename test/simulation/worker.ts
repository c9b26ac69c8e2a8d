// One seed's simulation, run inside workerd. POST { seed, rounds } gives its counts, or its failure.

import assert from "node:assert/strict";
import { base64, noise } from "../harness/data.js";
import { leftovers } from "../harness/leftovers.js";
import { isPack } from "../harness/production.js";
import { Agent } from "./agent.js";
import { audit, auditArchives, auditStoredBytes, auditSurplus } from "./audit.js";
import { OwnerModel } from "./model.js";
import { OPERATIONS } from "./operations/index.js";
import { Scheduler } from "./scheduler.js";

const DAY = 86_400_000;
const OWNERS = 3;
const ACTORS = 6;
const OPERATIONS_PER_ACTOR = 25;

async function sweepFully(world: Scheduler) {
  for (let more = true; more; ) more = (await world.request("admin", "POST", "/v1/admin/sweep")).json().more;
}

async function simulate(env, { seed, rounds }) {
  const world = new Scheduler(env, seed);
  const sqlInAll = async (text) =>
    (await Promise.all(world.databases.map((database) => database.prepare(text).all()))).flatMap(
      ({ results }) => results,
    );
  const pick = (items) => items[Math.floor(world.random() * items.length)];
  const faultRate = pick([0, 0.01, 0.03, 0.06]);
  world.settings.CAIRN_GC_GRACE_SECONDS = pick(["0", "0", "600"]);
  const keys = [];
  const agents: Agent[] = [];
  let operations = 0;
  await world.run(async () => {
    while (agents.length < OWNERS) {
      const { owner, token } = (await world.request("admin", "POST", "/v1/admin/owners", { name: "sim" })).json();
      agents.push(new Agent(world, new OwnerModel(owner.id, token)));
    }
  });

  for (let round = 0; round < rounds; round++) {
    if (world.random() < 0.2) keys.unshift(`k${round}:${base64(noise(round, 32))}`);
    world.settings.CAIRN_ENCRYPTION_KEYS = keys.join();
    Object.assign(world, { faultRate, ticks: true });
    // Half the work is one owner's, so that requests really meet.
    const actor = async () => {
      for (let done = 0; done < OPERATIONS_PER_ACTOR; done++, operations++)
        await pick(OPERATIONS)(pick([agents[0], ...agents]));
    };
    await world.run(...Array(ACTORS).fill(actor));
    Object.assign(world, { faultRate: 0, ticks: false });
    await world.run(async () => {
      for (const agent of agents) await audit(agent);
    });
    await auditStoredBytes(sqlInAll);
    world.now += pick([1, 1, DAY, 12 * DAY]);
  }

  // An export that a fault broke off holds its session against the sweep for a while.
  world.now += DAY / 24;
  await world.run(async () => {
    await sweepFully(world);
    for (const agent of agents) {
      await audit(agent);
      await auditSurplus(agent);
      await auditArchives(agent);
      for (const { id } of await agent.list("/v1/sessions?order=asc"))
        await agent.send("DELETE", `/v1/sessions/${id}?force=true`);
    }
    world.ticks = true;
    // The first wait lets unused uploads and abandoned staged packs become garbage. The second is their grace period.
    for (const wait of [2 * DAY, DAY]) {
      world.now += wait;
      await sweepFully(world);
    }
  });
  const objects = async () => (await env.BUCKET.list({})).objects.filter(isPack);
  assert.deepEqual(await leftovers({ sqlInAll, objects }), {});
  await world.run(async () => {
    for (const { model } of agents) await world.request("admin", "DELETE", `/v1/admin/owners/${model.id}?force=true`);
    await sweepFully(world);
  });
  // A sweep makes other calls in a database that has seen a move, so the next seed could not be replayed alone.
  await sqlInAll("DELETE FROM moves");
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

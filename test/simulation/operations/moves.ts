import assert from "node:assert/strict";
import type { Agent } from "../agent.js";

/**
 * Moves the owner, which the model knows nothing of. Its own database cancels another agent's move. The command is
 * sometimes killed at its first failure, or after its first request.
 */
export async function move(agent: Agent) {
  const { world, model } = agent;
  const database = 1 + agent.randomBelow(world.databases.length);
  const requests = agent.oneIn(3) ? 1 : 50;
  for (let request = 0; request < requests; request++) {
    const response = await world.request("admin", "POST", `/v1/admin/owners/${model.id}/move`, { database });
    if (response.status === 409) return assert.match(response.json().error.message, /being moved to|has given it up/);
    assert.ok([200, 503].includes(response.status), response.bytes.toString());
    if (response.json().phase === "done") return assert.equal(response.json().database, database);
  }
}

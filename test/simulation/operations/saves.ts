// The ways to save a part that shares bytes with one base at most.
import assert from "node:assert/strict";
import { applyDelta, findDelta } from "../../../src/protocol/delta.js";
import { LIMITS } from "../../../src/protocol/limits.js";
import { base64, sha256 } from "../../harness/data.js";
import type { Agent, Commit } from "../agent.js";
import type { Changes, Expected } from "../model.js";

export const PART_NAMES = ["history", "state", "files"];

/** Parts that have been scattered can come to lie in more ranges than one may. */
export const isOverLimit: Commit["excuses"] = ({ code, message }) => code === "BASE_GONE" && /limit/.test(message);

/** A part's new bytes as a request carries them: inline, or now and then in two uploads. */
export async function carry(agent: Agent, bytes: Uint8Array) {
  if (!agent.oneIn(12)) return { base64: base64(bytes) };
  const cut = agent.randomBelow(bytes.length + 1);
  const uploads = [];
  for (const piece of [bytes.subarray(0, cut), bytes.subarray(cut)]) {
    const response = await agent.send("POST", "/v1/uploads", piece);
    assert.equal(response.status, 201);
    uploads.push(response.json().id);
  }
  return { uploads };
}

export function append(agent: Agent) {
  const bytes = agent.newContent();
  return agent.commit({
    session: agent.pick(agent.model.sessions),
    body: { parts: { history: { base64: base64(bytes), append: true } } },
    changes: { history: { bytes, append: true } },
  });
}

/** Sends parts whole, for the Worker to find what changed. Each has its hash as its version. */
export async function save(agent: Agent) {
  const like = agent.pickCheckpoint();
  const changes: Changes = {};
  const parts = {};
  for (const name of PART_NAMES.filter(() => agent.oneIn(2))) {
    const bytes = agent.edit(like?.parts.get(name));
    changes[name] = name !== "history" && agent.oneIn(8) ? null : { bytes, version: sha256(bytes) };
    parts[name] = changes[name] && { ...(await carry(agent, bytes)), version: changes[name].version };
  }
  const body = { parts, pinned: agent.oneIn(15), ...(agent.oneIn(3) && { key: agent.newName("key") }) };
  return agent.commit({ session: like?.session ?? agent.pick(agent.model.sessions), body, changes });
}

/** Names an earlier part by its version alone. That can outlast its checkpoint, in those that kept the part. */
export function reuseVersion(agent: Agent) {
  const versioned = ({ changes }) => Object.entries(changes ?? {}).filter(([, change]) => change?.version);
  const holder = agent.pickCheckpoint((one) => versioned(one).length > 0);
  if (!holder) return save(agent);
  const [name, change] = agent.pick(versioned(holder));
  return agent.commit({
    session: holder.session,
    body: { parts: { [name]: { version: change.version } } },
    changes: { [name]: change },
    excuses: ({ code }) => code === "BASE_GONE" && agent.stateOf(holder) !== "live",
  });
}

/** Sends only the change, against any checkpoint of any session. */
export async function delta(agent: Agent) {
  const base = agent.pickCheckpoint(({ parts }) => parts.size > 0);
  if (!base) return save(agent);
  const [name, old] = agent.pick([...base.parts]);
  const bytes = agent.edit(old);
  const { ops, bytes: added } = findDelta(old, bytes);
  const part = { ...(await carry(agent, added)), delta: { base: base.id, ops }, sha256: sha256(bytes) };
  return agent.commit({
    session: agent.oneIn(4) ? agent.pick(agent.model.sessions) : base.session,
    body: { parts: { [name]: part } },
    changes: { [name]: { bytes } },
    needs: [base],
    excuses: isOverLimit,
  });
}

/** Cuts a part into so many ranges that the sweep gathers it, which moves bytes that other saves may be copying. */
export async function scatter(agent: Agent) {
  const base = agent.pickCheckpoint(({ parts }) => parts.get("history")?.length > 100);
  if (!base) return save(agent);
  const rearrange = (from: Expected, ops, added: Buffer) => {
    const bytes = Buffer.from(applyDelta(from.parts.get("history"), { ops, bytes: added }));
    return agent.commit({
      session: from.session,
      body: { parts: { history: { base64: base64(added), delta: { base: from.id, ops } } } },
      changes: { history: { bytes } },
      needs: [from],
      excuses: isOverLimit,
    });
  };
  // One delta cannot have enough ops, so a second repeats some of the first one's ranges.
  const singleBytes = Array.from({ length: LIMITS.deltaOps }, (_, index) => [(7 * index) % 100, 1]);
  const scattered = await rearrange(base, singleBytes, Buffer.alloc(0));
  if (!agent.model.partsOf(scattered)) return;
  await rearrange(scattered, [[0, LIMITS.deltaOps], [0, 100], 1], Buffer.from("!"));
  await agent.world.request("admin", "POST", "/v1/admin/sweep");
}

export function branch(agent: Agent) {
  const parent = agent.pickCheckpoint();
  if (!parent) return save(agent);
  const bytes = agent.newContent();
  const history = { base64: base64(bytes), append: true, offset: parent.parts.get("history")?.length ?? 0 };
  const side = agent.oneIn(2) ? { moveHead: false, ttlSeconds: 86_400 + agent.randomBelow(400_000) } : {};
  return agent.commit({
    session: parent.session,
    body: { parts: { history }, parent: parent.id, ...side },
    changes: { history: { bytes, append: true } },
    needs: [parent],
  });
}

/** Forks, and sometimes changes a part in the same request. Later saves to the fork go to its source's logs. */
export async function fork(agent: Agent) {
  const source = agent.pickCheckpoint();
  if (!source) return save(agent);
  const session = agent.newName("fork");
  const bytes = agent.oneIn(3) ? agent.edit(source.parts.get("state")) : undefined;
  await agent.commit({
    session,
    body: bytes ? { parts: { state: { base64: base64(bytes) } } } : {},
    changes: bytes ? { state: { bytes } } : {},
    needs: [source],
    forkOf: source,
  });
  agent.model.startUsing(session);
}

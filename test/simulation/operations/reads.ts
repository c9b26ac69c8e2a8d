import assert from "node:assert/strict";
import { applyDelta } from "../../../src/protocol/delta.js";
import { sha256 } from "../../harness/data.js";
import type { Agent } from "../agent.js";
import type { OwnerModel } from "../model.js";
import { save } from "./saves.js";

/** Reads a part or an attachment, whole or from an offset. */
export async function read(agent: Agent) {
  const checkpoint = agent.pickCheckpoint();
  const [path, bytes] =
    agent.pick([
      ...[...(checkpoint?.parts ?? [])].map(([name, bytes]) => [`parts/${name}`, bytes]),
      ...[...(checkpoint?.attachments ?? [])].flatMap(([name, bytes]) =>
        bytes ? [[`attachments/${name}`, bytes]] : [],
      ),
    ]) ?? [];
  if (!path) return save(agent);
  const start = agent.randomBelow(2) * agent.randomBelow(bytes.length);
  const headers = start > 0 ? { range: `bytes=${start}-` } : {};
  const response = await agent.requestOnCheckpoints([checkpoint], () =>
    agent.send("GET", `/v1/checkpoints/${checkpoint.id}/${path}`, undefined, headers),
  );
  if (response.status < 300)
    assert.ok(response.bytes.equals(bytes.subarray(start)), `wrong bytes in ${checkpoint.id}/${path}`);
}

/** Lists a part's chunks, which must cover it and have its bytes' hashes. */
export async function chunks(agent: Agent) {
  const checkpoint = agent.pickCheckpoint(({ parts }) => parts.size > 0);
  if (!checkpoint) return save(agent);
  const [name, bytes] = agent.pick([...checkpoint.parts]);
  const response = await agent.requestOnCheckpoints(
    [checkpoint],
    () => agent.send("GET", `/v1/checkpoints/${checkpoint.id}/chunks/${name}`),
    ({ message }) => /too many ranges/.test(message),
  );
  if (response.status !== 200) return;
  let at = 0;
  for (const chunk of response.json().items) {
    assert.equal(
      chunk.sha256,
      sha256(bytes.subarray(at, at + chunk.size)),
      `a wrong chunk in ${checkpoint.id}/${name}`,
    );
    at += chunk.size;
  }
  assert.equal(at, bytes.length);
}

/** Reads all of a checkpoint's parts, as deltas against another. */
export async function load(agent: Agent) {
  const [checkpoint, have] = [agent.pickCheckpoint(), agent.pickCheckpoint()];
  if (!checkpoint) return save(agent);
  const response = await agent.requestOnCheckpoints([checkpoint], () =>
    agent.send("GET", `/v1/checkpoints/${checkpoint.id}?include=deltas&have=${(have ?? checkpoint).id}`),
  );
  if (response.status === 200) checkParts(agent.model, response.json());
}

/** The hashes of the model's parts. Most are checked again at every audit. */
const hashes = new WeakMap<Buffer, string>();

/** Checks a checkpoint that was read with `include=deltas`. */
export function checkParts(model: OwnerModel, { id, parts }) {
  const expected = model.partsOf(model.checkpoints.get(id));
  assert.deepEqual(Object.keys(parts).sort(), [...expected.keys()].sort(), `wrong parts in ${id}`);
  for (const [name, part] of Object.entries(parts)) {
    const [bytes, wanted] = [Buffer.from(part.base64, "base64"), expected.get(name)];
    const base = part.delta && model.partsOf(model.checkpoints.get(part.delta.base)).get(name);
    assert.ok(
      wanted.equals(base ? applyDelta(base, { ops: part.delta.ops, bytes }) : bytes),
      `wrong bytes in ${id}/${name}`,
    );
    if (!part.sha256) continue;
    if (!hashes.has(wanted)) hashes.set(wanted, sha256(wanted));
    assert.equal(part.sha256, hashes.get(wanted));
  }
}

export async function latest(agent: Agent) {
  const name = agent.pick(agent.model.sessions);
  const session = agent.model.session(name);
  const { head, begun } = session;
  const response = await agent.send("GET", `/v1/sessions/${name}/latest`);
  const expected = agent.model.checkpoints.get(head);
  if (head === undefined || session.begun !== begun || (head && (!expected || agent.stateOf(expected) !== "live")))
    return;
  assert.equal(response.json().id ?? null, head, `the head of ${name} is wrong`);
}

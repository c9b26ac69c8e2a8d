// Values that copy from several sources: parts of any session, attachments, and other values of the same request.
import assert from "node:assert/strict";
import { base64, sha256 } from "../../harness/data.js";
import type { Agent, Commit } from "../agent.js";
import type { Expected } from "../model.js";
import { carry, isOverLimit, PART_NAMES, save } from "./saves.js";

type Known = { source: Record<string, string>; bytes: Buffer };

/** In each session, one attachment that waits for a checkpoint in another namespace, and is replaced again and again. */
const DRAFT = { namespace: "subgraph", key: "waiting", attachment: "draft" };

/** What a request in `session` can copy from some checkpoints, and from the draft as it was last written. */
function sourcesOf(agent: Agent, session: string, checkpoints: Expected[]): Known[] {
  const { draft } = agent.model.session(session);
  return [
    ...(draft && agent.oneIn(2) ? [{ source: { ...DRAFT, sha256: sha256(draft) }, bytes: draft }] : []),
    ...checkpoints.flatMap(({ id, key, session: theirs, parts, attachedInSave }) => [
      ...[...parts].map(([part, bytes]) => ({ source: { checkpoint: id, part }, bytes })),
      ...[...(theirs === session ? attachedInSave : [])].map(([attachment, bytes]) => ({
        source: { namespace: "", key, attachment, sha256: sha256(bytes) },
        bytes,
      })),
    ]),
  ];
}

/** The draft may be replaced or swept at any time. A copy from it must have the right bytes, or be refused. */
function excusesFor(sources: Known[]): Commit["excuses"] {
  return (error) =>
    isOverLimit(error) ||
    (error.code === "BASE_GONE" && error.details.sources?.some((number) => sources[number].source.key === DRAFT.key));
}

/** Makes a value of up to six pieces, each new or copied. */
function makeValue(agent: Agent, sources: Known[]) {
  const [pieces, added, all] = [[], [], []];
  for (let left = agent.randomBelow(7); left > 0; left--) {
    const number = agent.randomBelow(sources.length);
    const from = sources[number].bytes;
    const start = agent.randomBelow(2) * agent.randomBelow(from.length);
    const copied = from.subarray(start, start + (agent.oneIn(2) ? 100_000 : agent.randomBelow(500)));
    const isNew = agent.oneIn(3);
    all.push(isNew ? agent.newContent() : copied);
    pieces.push(isNew ? all.at(-1).length : [number, start, copied.length]);
    if (isNew) added.push(all.at(-1));
  }
  const bytes = Buffer.concat(all);
  return { bytes, added: Buffer.concat(added), described: { pieces, sha256: sha256(bytes) } };
}

/** One to three checkpoints. Each has a part, so that a request which names them as sources fails without any. */
function pickSources(agent: Agent): Expected[] {
  const count = 1 + agent.randomBelow(3);
  return Array.from({ length: count }, () => agent.pickCheckpoint(({ parts }) => parts.size > 0)).filter(Boolean);
}

/** Saves parts and an attachment that are made of pieces. */
export async function pieces(agent: Agent) {
  const needs = pickSources(agent);
  if (needs.length === 0) return save(agent);
  const { session } = needs[0];
  const sources = sourcesOf(agent, session, needs);
  const key = agent.newName("key");
  const write = makeValue(agent, sources);
  sources.push({ source: { key, attachment: "write" }, bytes: write.bytes });
  const [parts, changes] = [{}, {}];
  for (const part of PART_NAMES.filter(() => agent.oneIn(2))) {
    const { bytes, added, described } = makeValue(agent, sources);
    sources.push({ source: { part }, bytes });
    parts[part] = { ...(await carry(agent, added)), ...described };
    changes[part] = { bytes };
  }
  const attachments = { [key]: { write: { base64: base64(write.added), ...write.described } } };
  return agent.commit({
    session,
    body: { key, sources: sources.map(({ source }) => source), attachments, parts },
    changes,
    needs,
    excuses: excusesFor(sources),
    attached: new Map([["write", write.bytes]]),
  });
}

/** Attaches a value by a request of its own: a new one to a checkpoint, whole or in pieces, or the session's next draft. */
export async function attach(agent: Agent) {
  const target = agent.pickCheckpoint(({ key, state }) => key && state === "live");
  const needs = agent.oneIn(3) ? [] : pickSources(agent);
  if (!target) return save(agent);
  const sources = needs.length > 0 ? sourcesOf(agent, target.session, needs) : [];
  const whole = agent.newContent();
  const { bytes, added, described } =
    needs.length > 0 ? makeValue(agent, sources) : { bytes: whole, added: whole, described: { sha256: sha256(whole) } };
  const isDraft = agent.oneIn(2);
  const { attachment, ...address } = isDraft ? DRAFT : { key: target.key, attachment: agent.newName("w") };
  const body = {
    ...address,
    sources: sources.map(({ source }) => source),
    attachments: { [attachment]: { base64: base64(added), ...described } },
  };
  const response = await agent.requestOnCheckpoints(
    needs,
    () => agent.send("POST", `/v1/sessions/${target.session}/attachments`, body),
    excusesFor(sources),
  );
  if (response.status >= 300) return;
  assert.equal(response.status, 200);
  if (isDraft) agent.model.session(target.session).draft = bytes;
  else target.attachments.set(attachment, bytes);
}

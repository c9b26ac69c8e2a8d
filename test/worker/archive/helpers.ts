import { expect } from "vitest";
import { base64, entry, noise } from "../../harness/data.js";

const path = (session) => `/v1/sessions/${encodeURIComponent(session)}`;

export async function exported(client, session: string) {
  const response = await client.send("GET", `${path(session)}/export`);
  expect(response.status, response.text.slice(0, 300)).toBe(200);
  return response.bytes;
}

export const importing = (client, body, query = "") => client.send("POST", `/v1/imports${query}`, body);

/** A session as its owner can read it, without what an import may change: names, ids and expiry. */
export async function snapshot(client, session: string) {
  const checkpoints = await client.list(
    `/v1/checkpoints?session=${encodeURIComponent(session)}&order=asc&include=parts,attachments`,
  );
  const sequences = new Map(checkpoints.map(({ id, sequence }) => [id, sequence]));
  const { id, expiresAt, head, parentSession, ...fields } = await client.ok("GET", path(session));
  return {
    ...fields,
    head: sequences.get(head),
    checkpoints: checkpoints.map(({ id, session, expiresAt, parent, ...rest }) => ({
      ...rest,
      parent: sequences.get(parent) ?? parent,
    })),
  };
}

/** A small session with a sub-session, an attachment, and bytes both in a pack and in tails. */
export async function seed(client, session = "run") {
  await client.save({
    session,
    key: "k",
    parts: { history: { text: entry(0) }, blob: { base64: base64(noise(session, 70_000)) } },
  });
  await client.save({ session, parts: { history: { text: entry(1), append: true } } });
  await client.ok("POST", `${path(session)}/attachments`, { key: "k", attachments: { note: { text: "noted" } } });
  await client.save({ session: `${session}/sub`, parentSession: session, parts: { state: { json: { a: 1 } } } });
}

/** Checks that an owner sees and is charged for no session. */
export async function expectNothingVisible(client) {
  expect(await client.list("/v1/sessions")).toEqual([]);
  expect(await client.list("/v1/checkpoints")).toEqual([]);
  expect(await client.ok("GET", "/v1/usage")).toMatchObject({ sessions: 0, checkpoints: 0, logicalBytes: 0 });
}

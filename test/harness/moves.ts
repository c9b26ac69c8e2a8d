import { base64, noise } from "./data.js";
import type { TestServer } from "./server.js";

export const askToMove = (server: TestServer, owner: string, database: number) =>
  server.admin.send("POST", `/v1/admin/owners/${owner}/move`, { database });

/** Repeats the request until the move is done, and returns its last answer. */
export async function move(server: TestServer, owner: string, database: number) {
  for (let request = 0; request < 1000; request++) {
    const answer = await server.admin.ok("POST", `/v1/admin/owners/${owner}/move`, { database });
    if (answer.phase === "done") return answer;
  }
  throw new Error("The move does not end");
}

/** Starts a move, and kills it at the batch that would first write this state. */
export async function killMoveAt(server: TestServer, owner: string, database: number, state: string) {
  await server.inject({ name: `move-${state}`, times: 1e6 });
  let answer = await askToMove(server, owner, database);
  while (answer.status === 200 && answer.body.phase !== "done") answer = await askToMove(server, owner, database);
  if ((await server.inject()) === 0) throw new Error(`The move never came to ${state}: ${answer.text}`);
}

/** Large enough for a pack. */
export const PACKED = noise("packed", 66_000);
export const saveInPack = (owner, session = "packed", fields = {}) =>
  owner.save({ session, parts: { p: { base64: base64(PACKED) } }, ...fields });

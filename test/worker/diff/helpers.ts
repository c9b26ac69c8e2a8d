import { Diff } from "../../../src/protocol/diff.js";
import { base64 } from "../../harness/data.js";

/** Diffs through one owner, and holds every answer to the protocol's schema. */
export function useDiffs(server) {
  const owner = server.client();
  beforeAll(async () => void Object.assign(owner, await server.newOwner()));
  let sessions = 0;
  const session = () => `session-${sessions++}`;
  async function diff(a, b, query = "") {
    const answer = await owner.ok("GET", `/v1/checkpoints/${a.id}/diff/${b.id}${query}`);
    Diff.parse(answer);
    return answer;
  }
  /** As curl sends a file: with no telling content type. */
  const input = (content) =>
    typeof content === "string" || content instanceof Uint8Array ? { base64: base64(content) } : content;
  /** The diff of one part, saved twice in one session or, `apart`, in two. */
  async function part(before, after, { query = "", apart = false } = {}) {
    const a = await owner.save({ session: session(), parts: { p: input(before) } });
    const b = await owner.save({ session: apart ? session() : a.session, parts: { p: input(after) } });
    const answer = await diff(a, b, query);
    expect(answer.truncated).toBe(answer.parts[0]?.cut !== undefined);
    return answer.parts[0];
  }
  return { owner, diff, part, session };
}

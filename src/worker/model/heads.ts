import { ApiError, quote } from "../../protocol/errors.js";
import { type Sql, sql } from "../platform/sql.js";
import { fromLiveCheckpoints } from "./checkpoints.js";

/** The condition that `c` is the head, live or not, of a namespace in the session with this id. */
export function isHead(session: Sql, namespace: string): Sql {
  return sql`c.session = ${session} AND c.sequence = (SELECT sequence FROM heads WHERE session = ${session} AND namespace = ${namespace})`;
}

/** The id of the live head, or NULL. */
export function headId(now: number, owner: number, session: Sql, namespace: string): Sql {
  return sql`(SELECT c.id ${fromLiveCheckpoints(now, owner, isHead(session, namespace))})`;
}

export function requireHead(head: string | null, expected: string | null | undefined): void {
  if (expected === undefined || expected === head) return;
  const describe = (id: string | null): string => (id === null ? "none" : quote(id));
  throw new ApiError("HEAD_MOVED", `The head is ${describe(head)}, but expectedHead is ${describe(expected)}`, {
    hint: "Load the latest checkpoint, or save with a parent and moveHead: false to keep a side branch.",
    details: { head },
  });
}

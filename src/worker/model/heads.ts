import { ApiError, quote } from "../../protocol/errors.js";
import { guard } from "../platform/guards.js";
import { type Sql, sql } from "../platform/sql.js";
import { fromLiveCheckpoints } from "./checkpoints.js";

/**
 * True if checkpoint `c` is the head of a namespace, whether or not it has expired. `session` gives the session's id.
 */
export function isHead(session: Sql, namespace: string): Sql {
  return sql`c.session = ${session} AND c.sequence = (SELECT sequence FROM heads WHERE session = ${session} AND namespace = ${namespace})`;
}

/** The id of the live head, or NULL. */
export function headId(now: number, owner: number, session: Sql, namespace: string): Sql {
  return sql`(SELECT c.id ${fromLiveCheckpoints(now, owner, isHead(session, namespace))})`;
}

/** Throws `HEAD_MOVED` unless the head is the one that the request expects. Undefined expects nothing. */
export function requireHead(head: string | null, expected: string | null | undefined): void {
  if (expected === undefined || expected === head) return;
  const describe = (id: string | null): string => (id === null ? "none" : quote(id));
  throw new ApiError("HEAD_MOVED", `The head is ${describe(head)}, but expectedHead is ${describe(expected)}`, {
    hint: "Load the latest checkpoint, or save with a parent and moveHead: false to keep a side branch.",
    details: { head },
  });
}

/** Aborts its batch unless `head`, which is a `headId`, is the expected one. */
export function guardHead(head: Sql, expected: string | null): Sql {
  return guard("head-as-expected", sql`${head} IS ${expected}`);
}

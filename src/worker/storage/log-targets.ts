/*
 * Which log a write goes to. A write that has a base goes to the base's log. One that has none finds a log by a label
 * that the caller chooses, or else creates one with that label.
 */
import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { randomId } from "../platform/ids.js";
import { type Sql, sql } from "../platform/sql.js";

/** A log with more tails than this is backlogged: packing has fallen behind. */
const BACKLOG_BYTES = 4 * MIB;
const BACKLOG_TAILS = 2048;

/** The log that a write goes to. */
export interface LogTarget {
  id: number;
  /** Present if the write creates the log. */
  create?: { label: string };
  /** A backlogged log takes no more tails. Its writes go to R2 or fail, so that an outage of R2 cannot fill D1. */
  backlogged: boolean;
}

/** An SQL condition: whether the log `l` is backlogged. */
export const BACKLOGGED = sql`(l.tail_bytes > ${BACKLOG_BYTES} OR l.tails > ${BACKLOG_TAILS})`;

export type LabelledLog = { label: string; id: number; backlogged: number };

/** Finds the owner's logs that have these labels. The caller must choose labels that are unique across owners. */
export function labelledLogs(owner: number, labels: Sql): Sql<LabelledLog> {
  return sql`SELECT l.label, l.id, ${BACKLOGGED} AS backlogged FROM logs l
    WHERE l.label IN (${labels}) AND +l.owner = ${owner}`;
}

/** The log with this label among those that `labelledLogs` found, or else a new one, which the write will create. */
export function logTargetFor(context: Context, label: string, found: readonly LabelledLog[]): LogTarget {
  const log = found.find((candidate) => candidate.label === label);
  return log
    ? { id: log.id, backlogged: log.backlogged === 1 }
    : { id: randomId(context), create: { label }, backlogged: false };
}

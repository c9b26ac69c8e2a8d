import { ApiError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Labels } from "../../protocol/sessions.js";
import { guard } from "../platform/guards.js";
import { jsonRows } from "../platform/json-rows.js";
import { and, type Sql, sql } from "../platform/sql.js";
import { SMALL_ROW_BYTES, textBytes } from "./record-bytes.js";

export interface Label {
  name: string;
  value: string;
}

export function toLabels(labels: Labels): Label[] {
  return Object.entries(labels).map(([name, value]) => ({ name, value: String(value) }));
}

/** The labels of session `s`, as a JSON object. */
export const LABELS_JSON = sql`(SELECT json_group_object(name, value) FROM session_labels WHERE session = s.id)`;

export function labelsOf(session: Sql): Sql<Label> {
  return sql`SELECT name, value FROM session_labels WHERE session = ${session}`;
}

/** What the labels' rows and index entries count for under a quota. */
export function labelBytes(labels: Label[]): number {
  return labels.reduce((sum, { name, value }) => sum + SMALL_ROW_BYTES + 2 * textBytes(name, value), 0);
}

/** `rows` is a query for the columns `session`, `name` and `value`. A name that its session has keeps its value. */
export function insertLabels(rows: Sql): Sql {
  return sql`INSERT OR IGNORE INTO session_labels (session, name, value, owner, position)
    SELECT s.id, given.name, given.value, s.owner, s.position FROM (${rows}) given CROSS JOIN sessions s ON s.id = given.session`;
}

function insertInto(session: number, labels: Label[]): Sql {
  return insertLabels(sql`SELECT ${session} AS session, * FROM (${jsonRows(["name", "value"], labels)})`);
}

export function copyLabels(from: number, to: number): Sql {
  return insertLabels(sql`SELECT ${to} AS session, name, value FROM session_labels WHERE session = ${from}`);
}

export function replaceLabels(session: number, labels: Label[]): Sql[] {
  return [sql`DELETE FROM session_labels WHERE session = ${session}`, insertInto(session, labels)];
}

/** Adds those of a save's labels whose names are not among the session's `stored` ones. Mostly there are none. */
export function addLabels(session: number, given: Labels, stored: Label[]): { statements: Sql[]; recordBytes: number } {
  const added = toLabels(given).filter(({ name }) => !stored.some((label) => label.name === name));
  if (added.length === 0) return { statements: [], recordBytes: 0 };
  if (stored.length + added.length > LIMITS.labels) {
    throw new ApiError(
      "BAD_REQUEST",
      `The session would have ${stored.length + added.length} labels: the limit is ${LIMITS.labels}`,
    );
  }
  const count = sql`(SELECT count(*) FROM session_labels WHERE session = ${session})`;
  return {
    statements: [insertInto(session, added), guard("labels-within-limit", sql`${count} <= ${LIMITS.labels}`)],
    recordBytes: labelBytes(added),
  };
}

/** True if session `s` has all these labels. */
export function hasLabels(labels: Labels): Sql {
  return and(
    ...toLabels(labels).map(
      ({ name, value }) => sql`(SELECT value FROM session_labels WHERE session = s.id AND name = ${name}) = ${value}`,
    ),
  );
}

/**
 * A table `s` of the owner's sessions that have the first of these labels, deleted ones included. It is read by index in
 * the order of its column `labelled_position`.
 */
export function sessionsWithFirstLabel(owner: number, labels: Labels): Sql {
  const [{ name, value }] = toLabels(labels) as [Label];
  return sql`(SELECT k.*, label.position AS labelled_position
    FROM session_labels label INDEXED BY session_labels_by_value CROSS JOIN sessions k ON k.id = label.session
    WHERE label.owner = ${owner} AND label.name = ${name} AND label.value = ${value}) s`;
}

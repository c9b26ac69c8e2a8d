/*
 * Puts stored vars, notes and volumes under the present encryption key. No index says which key a row is under, so a
 * round goes through all rows. One starts when the keys change, and again each week, for what an older version wrote.
 */
import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { jsonRowsInGroups } from "../platform/json-rows.js";
import { DAY } from "../platform/platform.js";
import { raw, type Sql, sql } from "../platform/sql.js";
import { KeyFault } from "../storage/blocks.js";
import { decryptText, encryptText, keyIdOf } from "./encrypted-text.js";
import { decodeFields, encodeFields } from "./fields.js";

const ROWS_AT_ONCE = 2000;
const BYTES_AT_ONCE = MIB;
const ROUND_EVERY = 7 * DAY;

/** What the column `store.text_round` holds. */
export interface TextRound {
  /** The ids of the keys that were set when the round started, the writing one first. */
  keyIds: string[];
  /** The round goes on with this index in `COLUMNS`, after this session and number. Null once it has ended. */
  next: [column: number, session: number, number: number] | null;
  startedAt: number;
  /** Since when no row has been under an older key, apart from those in `unreadable`. Null until a round has ended. */
  settledAt: number | null;
  /** The keys, missing or wrong, under which this round has had to leave rows. */
  unreadable: string[];
}

interface Column {
  table: string;
  /** With `session`, this column names a row. */
  number: string;
  name: string;
  /** Whether the stored `text` may have to change. `prefix` is how a text under the present key starts. */
  isStale(text: Sql, prefix: string): Sql;
  rewrite(context: Context, owner: number, text: string): string;
}

const VARS: Omit<Column, "table" | "number"> = {
  name: "vars",
  isStale: (text, prefix) => sql`${text} <> '{}' AND instr(${text}, ${prefix}) <> 1`,
  rewrite: (context, owner, text) => encryptText(context, owner, decryptText(context, owner, text)),
};

const COLUMNS: Column[] = [
  { table: "session_vars", number: "since", ...VARS },
  { table: "checkpoints", number: "sequence", ...VARS },
  {
    table: "checkpoints",
    number: "sequence",
    name: "fields",
    isStale: (text, prefix) => sql`NOT instr(${text}, char(10) || ${prefix})
      AND (instr(${text}, char(10)) OR instr(${text}, '"notes":') OR instr(${text}, '"volumes":'))`,
    rewrite: (context, owner, fields) => encodeFields(context, owner, decodeFields(context, { owner, fields })),
  },
];

/** Takes the round one step further, and returns whether there was a step to take. */
export async function reencryptText(context: Context): Promise<boolean> {
  if (context.settings.writeKey === "") return false;
  const store = await context.db.first(sql<{ text_round: string | null }>`SELECT text_round FROM store`);
  const stored = store?.text_round ?? null;
  const round = dueRound(context, JSON.parse(stored ?? "null"));
  if (!round.next) return false;
  const [index, ...after] = round.next;
  const column = COLUMNS[index] as Column;
  const rows = await context.db.all(nextRows(context, column, after));

  const changes = rows.flatMap(({ session, number, owner, text }) => {
    if (text === null) return [];
    const keyId = keyIdOf(text.split("\n").at(-1) as string);
    try {
      const rewritten = column.rewrite(context, owner, text);
      if (keyId && round.settledAt !== null) round.settledAt = context.now();
      return rewritten === text ? [] : [{ session, number, text, rewritten }];
    } catch (error) {
      if (!(error instanceof KeyFault)) throw error;
      round.unreadable = [...new Set([...round.unreadable, keyId])];
      return [];
    }
  });
  const last = rows.at(-1);
  if (last?.more) round.next = [index, last.session, last.number];
  else round.next = index + 1 < COLUMNS.length ? [index + 1, 0, 0] : null;
  if (!round.next) round.settledAt ??= context.now();

  const [table, number, name] = [column.table, column.number, column.name].map(raw) as [Sql, Sql, Sql];
  await context.db.writeRepeatable([
    // A row that has changed meanwhile was written under the present key, and is left as it is.
    ...jsonRowsInGroups(["session", "number", "text", "rewritten"], changes).map(
      (group) => sql`UPDATE ${table} AS t SET ${name} = changed.rewritten FROM (${group}) changed
        WHERE t.session = changed.session AND t.${number} = changed.number AND t.${name} = changed.text`,
    ),
    sql`UPDATE store SET text_round = ${JSON.stringify(round)} WHERE text_round IS ${stored}`,
  ]);
  return true;
}

/** The round that is under way, or a new one if one is due. */
function dueRound(context: Context, last: TextRound | null): TextRound {
  const keyIds = [...context.settings.keys.keys()];
  const now = context.now();
  if (last?.keyIds.join() === keyIds.join() && (last.next || last.startedAt + ROUND_EVERY > now)) return last;
  const staysSettled = last?.keyIds[0] === keyIds[0] && last?.unreadable.length === 0;
  return { keyIds, next: [0, 0, 0], startedAt: now, settledAt: staysSettled ? last.settledAt : null, unreadable: [] };
}

type Row = { session: number; number: number; owner: number; text: string | null; more: number };

/** The next rows that may have to change, and the last row that was looked at, whose `text` may be null. */
function nextRows(context: Context, column: Column, [session, after]: [number, number]): Sql<Row> {
  const [table, number, name] = [column.table, column.number, column.name].map(raw) as [Sql, Sql, Sql];
  const isStale = column.isStale(sql`t.${name}`, `@${context.settings.writeKey}:`);
  return sql`SELECT page.session, page.number, s.owner, iif(page.size > 0, t.${name}, NULL) AS text,
      page.nth < page.count OR page.count = ${ROWS_AT_ONCE} AS more
    FROM (
      SELECT *, sum(size) OVER inOrder - size AS bytesBefore, row_number() OVER inOrder AS nth, count(*) OVER () AS count
      FROM (
        SELECT t.session, t.${number} AS number, iif(${isStale}, octet_length(t.${name}), 0) AS size FROM ${table} t
        WHERE (t.session, t.${number}) > (${session}, ${after}) ORDER BY t.session, t.${number} LIMIT ${ROWS_AT_ONCE})
      WINDOW inOrder AS (ORDER BY session, number)
    ) page
    CROSS JOIN ${table} t ON t.session = page.session AND t.${number} = page.number
    CROSS JOIN sessions s ON s.id = page.session
    WHERE page.bytesBefore < ${BYTES_AT_ONCE} AND (page.size > 0 OR page.nth = page.count)
    ORDER BY page.nth`;
}

import type { Context } from "../platform/context.js";
import { jsonRows } from "../platform/json-rows.js";
import { sql } from "../platform/sql.js";
import { COUNT_MOVE } from "./record.js";

const OWNERS_AT_ONCE = 5000;

/**
 * For a database that has been rewound, and so may have forgotten moves. It learns of each owner that has since arrived
 * in another database, sends that owner's requests there, and has the sweep clear the rows that the rewind brought back.
 * Of two databases that both have an owner, the one that it arrived in later keeps it. That is never wrong for a database
 * that was not rewound.
 */
export async function repeatMoves(rewound: Context, other: Context): Promise<void> {
  for (let after = 0; ; ) {
    const arrived = await other.db.all(sql<{ owner: number; arrival: number }>`
      SELECT owner, arrival FROM moves WHERE owner > ${after} AND state IN ('here', 'leaving') AND arrival > 0
      ORDER BY owner LIMIT ${OWNERS_AT_ONCE}`);
    if (arrived.length === 0) return;
    const now = rewound.now();
    await rewound.db.writeRepeatable([
      sql`INSERT INTO moves (owner, number, state, other, started_at, advanced_at)
        SELECT owner, arrival, iif(EXISTS (SELECT 1 FROM owners WHERE id = arrived.owner), 'clearing', 'gone'),
          ${other.db.number}, ${now}, ${now}
        FROM (${jsonRows(["owner", "arrival"], arrived)}) arrived WHERE true
        ON CONFLICT DO UPDATE SET number = max(number, excluded.number), state = excluded.state, other = excluded.other,
          progress = NULL, started_at = ${now}, advanced_at = ${now}
        WHERE iif(state IN ('here', 'leaving'), arrival, number) < excluded.number`,
      COUNT_MOVE,
    ]);
    if (arrived.length < OWNERS_AT_ONCE) return;
    after = arrived.at(-1)?.owner as number;
  }
}

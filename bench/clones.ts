import type { TestServer } from "../test/harness/server.js";

/** Below the random ids of real rows, as good as surely. */
const ID = "n.value";

/** For each table: the rows of the model session `m`, and the columns in which its clone number `n` differs. */
const TABLES: Record<string, [where: string, changes: Record<string, string>]> = {
  sessions: ["id = m.session", { id: ID, name: `'clone-' || ${ID}`, position: `1000 * ${ID}` }],
  heads: ["t.session = m.session", { session: ID }],
  logs: ["id = m.log", { id: ID, label: `label || ${ID}` }],
  revisions: ["t.log = m.log", { log: ID }],
  packs: ["t.log = m.log", { id: ID, log: ID, key: `key || ${ID}` }],
  blocks: ["t.log = m.log", { log: ID, pack: ID }],
  checkpoints: [
    "t.session = m.session",
    { id: renamed("id"), parent: renamed("parent"), session: ID, position: `1000 * ${ID} + sequence` },
  ],
  parts: ["t.session = m.session", { session: ID, log: ID }],
  idempotency: ["t.session = m.session", { session: ID }],
};

function renamed(column: string): string {
  return `substr(${column}, 1, length(${column}) - 6) || printf('%06d', ${ID})`;
}

/**
 * Fills the store with copies of a saved and packed session of one part, made in SQL because that is a hundred times
 * faster than saving them. The copies are `clone-FIRST` to `clone-LAST`, and each has its own log and its own object.
 */
export async function cloneSession(server: TestServer, name: string, first: number, last: number): Promise<void> {
  const [{ session, log, key }] = await server.sql(
    `SELECT p.session, p.log, k.key FROM sessions s JOIN parts p ON p.session = s.id JOIN packs k ON k.log = p.log
      WHERE s.name = ? LIMIT 1`,
    name,
  );
  const numbers = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  const object = await server.getObject(key);
  for (const number of numbers) await server.setObject(`${key}${number}`, object);
  for (const [table, [where, changes]] of Object.entries(TABLES)) {
    const columns: string[] = (await server.sql(`PRAGMA table_info(${table})`)).map(({ name }) => name);
    const values = columns.map((column) => changes[column] ?? `t.${column}`);
    for (let at = 0; at < numbers.length; at += 100) {
      await server.sql(
        `INSERT INTO ${table} (${columns}) SELECT ${values}
          FROM (SELECT value FROM json_each(?)) n, (SELECT ? AS session, ? AS log) m, ${table} t WHERE ${where}`,
        JSON.stringify(numbers.slice(at, at + 100)),
        session,
        log,
      );
    }
  }
  await server.sql(
    `UPDATE owners SET position = max(owners.position, 1000 * (?1 + 1)), sessions = sessions + ?2,
      checkpoints = owners.checkpoints + ?2 * s.checkpoints, logical_bytes = owners.logical_bytes + ?2 * s.logical_bytes,
      stored_bytes = stored_bytes + ?2 * ?3 FROM sessions s WHERE s.id = ?4 AND owners.id = s.owner`,
    last,
    numbers.length,
    object.length,
    session,
  );
}

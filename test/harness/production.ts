// Wraps the real local D1 and R2, and refuses what Cloudflare would refuse but miniflare lets through.

const ROW_BYTES = 2_000_000;
const RESULT_BYTES = 50_000_000;
const QUERIES = 1000;
const SUBREQUESTS = 10_000;
const DELETE_KEYS = 1000;
const INVOCATIONS = 32;

const sizeOf = (value) => (typeof value === "string" ? Buffer.byteLength(value) : 8);
const rowSize = (values) => values.reduce((size, value) => size + sizeOf(value), 0);

/** False for the objects that stay when no owner has any data: the claims, and the records of revocations and moves. */
export const isPack = ({ key = "" }) => !/^(claims|revoked|homes)\//.test(key);

export const bindingName = (database: number) => (database === 1 ? "DB" : `DB_${database}`);

/**
 * Bindings for one invocation. `around(call, run)` may observe, delay or fail each call, which is
 * `{ store, op, writes, database?, sql?, names?, key? }`. `refuse(message)` records a violation. `putAt` is shared between invocations.
 */
export function asInProduction(env, { around, refuse, putAt, now }) {
  let queries = 0;
  let subrequests = 0;
  const check = (allowed, message) => {
    if (allowed) return;
    refuse(message);
    throw new Error(`SQLITE_ERROR: production would refuse this: ${message}`);
  };
  const call = (description, run) => {
    check(++subrequests <= SUBREQUESTS, `more than ${SUBREQUESTS} subrequests in one invocation`);
    return around(description, run);
  };

  const wrapDatabase = (binding) => ({
    prepare: (sql) => ({ bind: (...params) => ({ sql, params }) }),
    async batch(statements) {
      check(++queries <= QUERIES, `more than ${QUERIES} D1 queries in one invocation`);
      for (const { sql, params } of statements) {
        check(rowSize(params) <= ROW_BYTES, `over 2,000,000 bytes bound to ${sql.slice(0, 60)}`);
      }
      const sql = statements.map((statement) => statement.sql);
      const names = sql.flatMap((text) => /^\/\* ([a-z-]+) \*\//.exec(text)?.[1] ?? []);
      const writes = sql.some((text) => /^(\/\*.*?\*\/)?\s*(INSERT|UPDATE|DELETE)/.test(text));
      const [d1, database] = [env[binding], Number(binding.slice("DB_".length) || 1)];
      const results = await call({ store: "d1", op: "batch", database, writes, sql, names }, () =>
        d1.batch(statements.map(({ sql, params }) => d1.prepare(sql).bind(...params))),
      );
      const sizes = results.flatMap((result) => result.results.map((row) => rowSize(Object.values(row))));
      check(
        sizes.every((size) => size <= ROW_BYTES),
        "a result row of over 2,000,000 bytes",
      );
      check(sizes.reduce((sum, size) => sum + size, 0) <= RESULT_BYTES, "a result of over 50 MB");
      return results;
    },
  });
  const databases = Object.keys(env).filter((name) => /^DB(_\d+)?$/.test(name) && env[name]);

  let invocations = 1;
  const SELF = env.SELF && {
    fetch(url, init) {
      check(++invocations <= INVOCATIONS, `more than ${INVOCATIONS} invocations for one request`);
      return env.SELF.fetch(url, init);
    },
  };

  // R2 may cut a page short, down to nothing. With the setting TEST_SHORT_PAGES, a first page is empty and others have two.
  const list = async (options) => {
    if (!env.TEST_SHORT_PAGES) return env.BUCKET.list(options);
    if (!options.cursor) return { objects: [], truncated: true, cursor: `after:${options.startAfter ?? ""}` };
    const from = options.cursor.startsWith("after:") && { cursor: undefined, startAfter: options.cursor.slice(6) };
    return env.BUCKET.list({ ...options, ...from, limit: Math.min(2, options.limit) });
  };
  const BUCKET = {
    get: (key, options) => call({ store: "r2", op: "get", writes: false, key }, () => env.BUCKET.get(key, options)),
    head: (key) => call({ store: "r2", op: "head", writes: false, key }, () => env.BUCKET.head(key)),
    list: (options) => call({ store: "r2", op: "list", writes: false }, () => list(options)),
    async put(key, value, options) {
      // Two sweeps may both try to replace the claim. R2 refuses the second, and the Worker must cope with that.
      if (options?.onlyIf && now() - putAt.get(key) < 1000) throw new Error("Reduce your request rate. (10058)");
      check(!(now() - putAt.get(key) < 1000), "two writes to one R2 key within a second");
      putAt.set(key, now());
      return call({ store: "r2", op: "put", writes: true, key }, () => env.BUCKET.put(key, value, options));
    },
    async delete(keys) {
      check([keys].flat().length <= DELETE_KEYS, `more than ${DELETE_KEYS} keys in one R2 delete`);
      return call({ store: "r2", op: "delete", writes: true }, () => env.BUCKET.delete(keys));
    },
  };
  return { ...env, ...Object.fromEntries(databases.map((name) => [name, wrapDatabase(name)])), BUCKET, SELF };
}

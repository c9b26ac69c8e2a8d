/*
 * The stores of a long soak. Miniflare's D1 is a Durable Object's SQLite behind an HTTP hop, and the hops to it and to R2
 * take most of a simulation's time. So a soak runs inside such an object, on the same SQLite, with the bucket in a map.
 * A test checks that a seed makes the very same calls on these as on miniflare's D1 and R2.
 */

export function directDatabase(storage) {
  const run = ({ sql, params }) => {
    const cursor = storage.sql.exec(sql, ...params);
    return { results: cursor.toArray() };
  };
  return {
    prepare: (sql: string) => ({ bind: (...params) => ({ sql, params }) }),
    async batch(statements) {
      const results = storage.transactionSync(() => statements.map(run));
      const meta = { size_after: storage.sql.databaseSize };
      return results.map((result) => ({ ...result, meta }));
    },
  };
}

export function directBucket() {
  const objects = new Map<string, { key: string; size: number; etag: string; bytes: Uint8Array }>();
  let puts = 0;
  return {
    head: async (key: string) => objects.get(key) ?? null,
    async get(key: string, { range: { offset = 0, length = Infinity } = {} } = {}) {
      const object = objects.get(key);
      return object ? { ...object, arrayBuffer: async () => object.bytes.slice(offset, offset + length).buffer } : null;
    },
    async put(key: string, value: Uint8Array | string, { onlyIf } = {}) {
      if (onlyIf && onlyIf.etagMatches !== objects.get(key)?.etag) return null;
      const bytes = new Uint8Array(typeof value === "string" ? Buffer.from(value) : value);
      objects.set(key, { key, size: bytes.length, etag: String(++puts), bytes });
      return objects.get(key);
    },
    async delete(keys: string | string[]) {
      for (const key of [keys].flat()) objects.delete(key);
    },
    async list({ prefix = "", startAfter = "", cursor = startAfter, limit = 1000 }) {
      const keys = [...objects.keys()].filter((key) => key.startsWith(prefix) && key > cursor).sort();
      const page = keys.slice(0, limit);
      return { objects: page.map((key) => objects.get(key)), truncated: keys.length > limit, cursor: page.at(-1) };
    },
  };
}

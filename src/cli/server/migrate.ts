import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Miniflare } from "miniflare";

export type D1 = Awaited<ReturnType<Miniflare["getD1Database"]>>;

/**
 * Splits a migration into statements. This simple split is enough because migrations have no triggers, and no string in
 * them holds `--` or a `;` at the end of a line.
 */
function statementsOf(text: string): string[] {
  const statements = text.replace(/--.*/g, "").split(/;\s*$/m);
  return statements.filter((statement) => statement.trim() !== "");
}

/** Applies the files that are new to a database, each whole or not at all, and records them as wrangler does. */
export async function migrate(db: D1, folder: string): Promise<void> {
  const [, applied] = await db.batch([
    db.prepare(`CREATE TABLE IF NOT EXISTS d1_migrations (
      id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL)`),
    db.prepare("SELECT name FROM d1_migrations"),
  ]);
  const done = ((applied?.results ?? []) as { name: string }[]).map((row) => row.name);
  const names = (await readdir(folder)).filter((name) => name.endsWith(".sql")).sort();
  const unknown = done.find((name) => !names.includes(name));
  if (unknown) throw new Error(`The data was written by a newer version of Cairn, which has the migration ${unknown}`);
  for (const name of names.filter((candidate) => !done.includes(candidate))) {
    const statements = statementsOf(await readFile(join(folder, name), "utf8")).map((statement) =>
      db.prepare(statement),
    );
    await db.batch([...statements, db.prepare("INSERT INTO d1_migrations (name) VALUES (?)").bind(name)]);
  }
}

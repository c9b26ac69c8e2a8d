import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { unstable_splitSqlQuery as splitSql } from "wrangler";

/**
 * Copies the migrations, under the same names, without their comments. Wrangler sends each file whole, and Cloudflare
 * splits it with a parser of its own, which may take a quote or a semicolon in a comment for SQL.
 */
export function copyWithoutComments(from, to) {
  rmSync(to, { recursive: true, force: true });
  mkdirSync(to, { recursive: true });
  for (const name of readdirSync(from).filter((file) => file.endsWith(".sql"))) {
    const text = readFileSync(join(from, name), "utf8").replaceAll("\r\n", "\n");
    // Wrangler's splitter drops comments only if there are several statements, so one is added, and taken off again.
    const statements = splitSql(`${text}\n;SELECT 1;`).slice(0, -1);
    writeFileSync(join(to, name), statements.map((statement) => `${statement};\n`).join(""));
  }
  return to;
}

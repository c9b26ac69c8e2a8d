import type { Context } from "../platform/context.js";
import { jsonList } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { logState } from "./logs.js";
import { blocksOfPacks } from "./old-blocks.js";
import { repack } from "./repack.js";

/**
 * An SQL condition on `packs`: the pack is in use, and is in clear text or under an older key that is still set. A pack
 * whose key is missing cannot be read, so it is left alone.
 */
export function needsReencryption(context: Context): Sql {
  const { keys, writeKey } = context.settings;
  const readable = ["", ...keys.keys()].filter((id) => id !== writeKey);
  return sql`log IS NOT NULL AND key_id IN (${jsonList(readable)})`;
}

/** Writes a pack again under the present key. Tails need no such job, because packing re-encrypts them. */
export async function reencrypt(context: Context, pack: { id: number; log: number }): Promise<void> {
  const {
    logs: [log],
    blocks,
  } = await context.db.read({ logs: logState(pack.log), blocks: blocksOfPacks([pack.id]) });
  if (log && blocks[0]?.log === log.id) await repack(context, [log], blocks);
}

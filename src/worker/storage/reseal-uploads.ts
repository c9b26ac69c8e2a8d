import type { Context } from "../platform/context.js";
import { jsonList, jsonRows, jsonRowsInGroups } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import type { Adoption } from "./adopt-uploads.js";
import { type BlockIdentity, misplaced, passesSeal } from "./blocks.js";
import { checkAndRaiseEpochs } from "./logs.js";
import { sizeOf } from "./recipes.js";
import { BLOCK_SEAL, sealInSql, sealKeyOf } from "./seals.js";

/**
 * The statements that seal uploads' blocks for the places to which `adoptUploads` is about to move them. With
 * encryption on, this takes one D1 call. Each old seal is checked first, so that a misplaced block gets no valid new one.
 */
export async function resealUploads(context: Context, owner: number, adoptions: readonly Adoption[]): Promise<Sql[]> {
  const { keys } = context.settings;
  if (keys.size === 0 || adoptions.length === 0) return [];
  const uploadLogs = jsonList(adoptions.flatMap(({ uploads }) => uploads.map(({ log }) => log)));
  const { logs, blocks } = await context.db.read({
    logs: sql<{ id: number; epoch: number }>`SELECT id, epoch FROM logs WHERE id IN (${uploadLogs})`,
    blocks: sql<
      BlockIdentity & { key_id: string }
    >`SELECT b.log, b.start, b.length, b.id, p.key_id, ${BLOCK_SEAL} AS seal
      FROM blocks b CROSS JOIN packs p ON p.id = b.pack WHERE b.log IN (${uploadLogs}) ORDER BY b.log, b.start`,
  });
  const blocksOf = Map.groupBy(blocks, (block) => block.log);
  const moves = adoptions.flatMap(({ log: toLog, offset, uploads }) =>
    uploads.flatMap((upload, index) => {
      const bytesBefore = offset + sizeOf(uploads.slice(0, index));
      return (blocksOf.get(upload.log) ?? []).map((block) => {
        const key = block.seal === null ? undefined : keys.get(block.key_id);
        if (key && !passesSeal(context, block.key_id, owner, block)) throw misplaced(block);
        return { ...block, toLog, bytesBefore, sealKey: sealKeyOf(key, owner, { log: toLog, id: block.id }) };
      });
    }),
  );
  // Of each log's unsealed blocks, this keeps the last.
  const lastUnsealed = new Map(moves.filter((move) => move.sealKey === null).map((move) => [move.toLog, move]));
  const withUnsealed = [...lastUnsealed].map(([log, { bytesBefore, start, length }]) => ({
    log,
    bytes: bytesBefore + start + length,
  }));
  const seal = sealInSql(sql`move.sealKey`, sql`l.id`, sql`l.length + move.bytesBefore + blocks.start`);
  return [
    // The sweep may encrypt an upload anew meanwhile, which replaces its blocks.
    ...checkAndRaiseEpochs(logs),
    ...jsonRowsInGroups(["log", "start", "toLog", "bytesBefore", "sealKey"], moves).map(
      (group) => sql`UPDATE blocks SET seal = ${seal} FROM (${group}) move CROSS JOIN logs l ON l.id = move.toLog
        WHERE blocks.log = move.log AND blocks.start = move.start`,
    ),
    // An upload from before encryption has no seals, so the log's sealed range must start after it. The write then
    // grows the range to the log's new end.
    sql`UPDATE logs SET sealed_from = logs.length + added.bytes, sealed_to = logs.length
      FROM (${jsonRows(["log", "bytes"], withUnsealed)}) added WHERE logs.id = added.log`,
  ];
}

import { ApiError, quote } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { NewOwner, Owner, OwnerDeletion, OwnerRequest, OwnerUpdate } from "../../protocol/owners.js";
import type { DeleteQuery } from "../../protocol/query.js";
import type { PolicyPreview } from "../../protocol/sessions.js";
import { type NewToken, SCOPES, type TokenRequest } from "../../protocol/tokens.js";
import { noteRevocation, recordRevocationsNow } from "../auth/revocations.js";
import { draftToken, requireNameNotTaken } from "../auth/tokens.js";
import { policyWith } from "../model/expiry.js";
import { guardNoPins, pinsIn, requireNoPins } from "../model/pins.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { randomId } from "../platform/ids.js";
import { isoTime } from "../platform/platform.js";
import { writeReceipt } from "../platform/receipts.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { previewPolicy, removeExpiredNow } from "../retention/expire.js";
import { chooseDatabase, goToOwner } from "./placement.js";

interface OwnerSettings {
  name: string;
  retention_seconds: number | null;
  ceiling_seconds: number | null;
  quota_bytes: number | null;
  quota_checkpoints: number | null;
}

export interface OwnerRow extends OwnerSettings {
  id: number;
  database: number;
  sessions: number;
  checkpoints: number;
  created_at: number;
  deployment_seconds: number;
}

export const publicOwnerId = (id: number): string => `own_${id.toString(36)}`;

export function presentOwner(row: OwnerSettings & Pick<OwnerRow, "id" | "database" | "created_at">): Owner {
  return {
    id: publicOwnerId(row.id),
    name: row.name,
    retention: { maxAgeSeconds: row.retention_seconds, ceilingSeconds: row.ceiling_seconds },
    quota: { bytes: row.quota_bytes, checkpoints: row.quota_checkpoints },
    database: row.database,
    createdAt: isoTime(row.created_at),
  };
}

function withUpdate(old: OwnerSettings, { name = old.name, retention, quota }: OwnerUpdate): OwnerSettings {
  const { maxAgeSeconds = old.retention_seconds, ceilingSeconds = old.ceiling_seconds } =
    retention === null ? { maxAgeSeconds: null, ceilingSeconds: null } : (retention ?? {});
  const { bytes = old.quota_bytes, checkpoints = old.quota_checkpoints } =
    quota === null ? { bytes: null, checkpoints: null } : (quota ?? {});
  return {
    name,
    retention_seconds: maxAgeSeconds,
    ceiling_seconds: ceilingSeconds,
    quota_bytes: bytes,
    quota_checkpoints: checkpoints,
  };
}

function asRow(settings: OwnerSettings): Sql {
  return sql`${settings.name}, ${settings.retention_seconds}, ${settings.ceiling_seconds}, ${settings.quota_bytes}, ${settings.quota_checkpoints}`;
}
const SETTINGS = sql`name, retention_seconds, ceiling_seconds, quota_bytes, quota_checkpoints`;

/** Also sends the rest of the request's D1 calls to the owner's database. */
export async function findOwner(context: Context, publicId: string): Promise<OwnerRow> {
  const id = /^own_[0-9a-z]{1,10}$/.test(publicId) ? Number.parseInt(publicId.slice(4), 36) : 0;
  await goToOwner(context, id);
  const row = await context.db.first(sql<Omit<OwnerRow, "database">>`
    SELECT o.*, (SELECT retention_seconds FROM store) AS deployment_seconds FROM owners o
    WHERE o.id = ${id} AND o.deleted_at IS NULL`);
  if (row) return { ...row, database: context.db.number };
  throw new ApiError("NOT_FOUND", `There is no owner ${quote(publicId)}`, {
    hint: "GET /v1/admin/owners lists their ids.",
  });
}

/**
 * Owners are listed by their numbers, which must not clash when one is moved. So a number is a time, or later if that is
 * needed to follow the database's last, with the database in its last digits.
 */
function nextNumber(now: number, database: number): Sql {
  const base = 10 * LIMITS.databases;
  return sql`(SELECT max(CAST(coalesce(max(number), 0) / ${base} AS INTEGER) + 1, ${now}) * ${base} + ${database} FROM owners)`;
}

export async function createOwner(context: Context, request: OwnerRequest): Promise<NewOwner> {
  const database = await chooseDatabase(context, request.database);
  context.db.number = database;
  const id = randomId(context);
  const now = context.now();
  const none = { retention_seconds: null, ceiling_seconds: null, quota_bytes: null, quota_checkpoints: null };
  const settings = withUpdate({ name: request.name, ...none }, request);
  const { token, statements } = draftToken(context, id, { name: "first", scopes: [...SCOPES] });
  const reply = { owner: presentOwner({ ...settings, id, database, created_at: now }), token: token.token };
  await context.db.write([
    ...writeReceipt(context, reply),
    named(
      "insert-owner",
      sql`INSERT INTO owners (id, number, created_at, ${SETTINGS})
      VALUES (${id}, ${nextNumber(now, database)}, ${now}, ${asRow(settings)})`,
    ),
    ...statements,
  ]);
  return reply;
}

export async function getOwner(context: Context, id: string): Promise<Owner> {
  return presentOwner(await findOwner(context, id));
}

export function updateOwner(
  context: Context,
  publicId: string,
  update: OwnerUpdate,
  dryRun: boolean,
): Promise<Owner | PolicyPreview> {
  return retryOnConflict(
    context,
    async () => {
      const old = await findOwner(context, publicId);
      const next = withUpdate(old, update);
      if (dryRun) {
        const policy = policyWith({ owner: sql`${next.retention_seconds}`, ceiling: sql`${next.ceiling_seconds}` });
        return previewPolicy(context, sql`SELECT id FROM sessions WHERE owner = ${old.id}`, policy);
      }
      const changes = [
        (next.retention_seconds ?? old.deployment_seconds) - (old.retention_seconds ?? old.deployment_seconds),
        (next.ceiling_seconds ?? Number.MAX_VALUE) - (old.ceiling_seconds ?? Number.MAX_VALUE),
      ];
      if (changes.some((change) => change > 0)) await removeExpiredNow(context, { owner: old.id });
      const updated = presentOwner({ ...old, ...next });
      await context.db.write([
        ...writeReceipt(context, updated),
        guard("owner-unchanged", sql`(SELECT (${SETTINGS}) IS (${asRow(old)}) FROM owners WHERE id = ${old.id})`),
        sql`UPDATE owners SET (${SETTINGS}) = (${asRow(next)}) WHERE id = ${old.id}`,
        // Writes are charged for their rows only under a byte quota, so the sweep must count those that came before.
        old.quota_bytes === null &&
          next.quota_bytes !== null &&
          sql`UPDATE owners SET counted_bytes = NULL, count_progress = NULL WHERE id = ${old.id}`,
        changes.some((change) => change < 0) && sql`UPDATE owners SET review_after = 0 WHERE id = ${old.id}`,
      ]);
      return updated;
    },
    { retryDatabaseFaults: true },
  );
}

export async function issueOwnerToken(
  context: Context,
  publicId: string,
  request: Partial<TokenRequest>,
): Promise<NewToken> {
  const { id } = await findOwner(context, publicId);
  await requireNameNotTaken(context, id, request);
  const { token, statements } = draftToken(context, id, { ...request, scopes: request.scopes ?? [...SCOPES] });
  await context.db.writeRepeatable([...writeReceipt(context, token), ...statements]);
  return token;
}

/** Marks an owner as deleted. Its tokens stop working at once, and the sweep removes its data. */
export function deleteOwner(
  context: Context,
  publicId: string,
  { dryRun, force }: DeleteQuery,
): Promise<OwnerDeletion> {
  return retryOnConflict(context, async () => {
    const { id, sessions, checkpoints } = await findOwner(context, publicId);
    const now = context.now();
    const itsSessions = sql`SELECT id FROM sessions WHERE owner = ${id} AND state = 'live'`;
    if (!force) requireNoPins(await context.db.all(pinsIn(now, itsSessions)));
    const reply = { id: publicId, dryRun, sessions, checkpoints };
    if (!dryRun) {
      await context.db.writeRepeatable([
        ...writeReceipt(context, reply),
        !force && guardNoPins(now, itsSessions),
        sql`UPDATE owners SET deleted_at = coalesce(deleted_at, ${now}) WHERE id = ${id}`,
        noteRevocation(`${id}-${now}`),
      ]);
      await recordRevocationsNow(context);
    }
    return reply;
  });
}

import { z } from "zod";
import { DatabaseNumber } from "./databases.js";
import { numeric, PageQuery } from "./query.js";
import { SESSION_STATUSES } from "./statuses.js";
import { Count, Id, Name, Seconds, Time } from "./values.js";

const Quota = z.object({ bytes: Count.nullable(), checkpoints: Count.nullable() });

export const Owner = z
  .object({
    id: Id,
    name: z.string(),
    /** `ceilingSeconds` overrides every other window, and pins. */
    retention: z.object({ maxAgeSeconds: Count.nullable(), ceilingSeconds: Count.nullable() }),
    quota: Quota,
    /** The database that it lives in. */
    database: DatabaseNumber,
    createdAt: Time,
  })
  .meta({ id: "Owner" });
export type Owner = z.output<typeof Owner>;

/** Omitted fields are kept. Null clears one. */
export const OwnerUpdate = z.strictObject({
  name: Name.optional(),
  retention: z.strictObject({ maxAgeSeconds: Seconds.nullish(), ceilingSeconds: Seconds.nullish() }).nullish(),
  quota: z.strictObject({ bytes: Count.nullish(), checkpoints: Count.nullish() }).nullish(),
});
export type OwnerUpdate = z.output<typeof OwnerUpdate>;

export const OwnerRequest = OwnerUpdate.extend({
  name: Name,
  database: DatabaseNumber.optional().meta({ description: "The default is the emptiest." }),
});
export type OwnerRequest = z.output<typeof OwnerRequest>;

export const OwnerListQuery = PageQuery.extend({
  database: numeric(DatabaseNumber).optional().meta({ description: "Only the owners that live in this database." }),
});
export type OwnerListQuery = z.output<typeof OwnerListQuery>;

export const NewOwner = z.object({ owner: Owner, token: z.string() }).meta({ id: "NewOwner" });
export type NewOwner = z.output<typeof NewOwner>;

export const OwnerDeletion = z
  .object({ id: Id, dryRun: z.boolean(), sessions: Count, checkpoints: Count })
  .meta({ id: "OwnerDeletion" });
export type OwnerDeletion = z.output<typeof OwnerDeletion>;

/** A session that loses a live checkpoint within a week, and the first that it loses. */
export const Expiring = z
  .object({
    session: z.string(),
    status: z.enum(SESSION_STATUSES),
    checkpoint: Id,
    sequence: Count,
    at: Time,
    /** The rule that ends it. A pin overrides all but the ceiling. */
    cause: z.enum(["window", "ttl", "maxCount", "ceiling"]),
    /** When the owner's ceiling ends it, pinned or not. */
    ceilingAt: Time.nullable(),
  })
  .meta({ id: "Expiring" });
export type Expiring = z.output<typeof Expiring>;

export const ExpiringQuery = PageQuery.omit({ order: true });
export type ExpiringQuery = z.output<typeof ExpiringQuery>;

export const Usage = z
  .object({
    sessions: Count,
    checkpoints: Count,
    /** What full copies of every checkpoint and attachment would take. */
    logicalBytes: Count,
    /** The compressed blocks that hold them, and unused uploads. The byte quota counts these. */
    storedBytes: Count,
    /** Under a byte quota, which counts these too: what the owner's rows take in D1, past the first 64 KiB. */
    recordBytes: Count.optional(),
    quota: Quota,
    /** Up to 20 sessions that lose a checkpoint within a week, soonest first. */
    expiringSoon: z.array(Expiring),
    /** There may be more, which `GET /v1/usage/expiring` lists. */
    moreExpiringSoon: z.boolean(),
  })
  .meta({ id: "Usage" });
export type Usage = z.output<typeof Usage>;

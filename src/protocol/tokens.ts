import { z } from "zod";
import { Count, Id, Label, Name, Seconds, Time } from "./values.js";

export const SCOPES = ["read", "write", "delete", "manage"] as const;
export type Scope = (typeof SCOPES)[number];

export const TokenRequest = z
  .strictObject({
    name: Label.nullish(),
    scopes: z.array(z.enum(SCOPES)).min(1).max(16),
    /** The default is the limit of the token that makes it. */
    session: Name.nullish(),
    /** Lets a limited token give a new sub-session any free name. By default the name must start with `SESSION/`. */
    anyName: z.boolean().optional(),
    /** The parent of `session`. It must be given if a sandbox made that session, and so can read it. */
    parentSession: Name.optional(),
    /** The default is the remaining life of the token that makes it. */
    ttlSeconds: Seconds.nullish(),
  })
  .meta({ id: "TokenRequest" });
export type TokenRequest = z.output<typeof TokenRequest>;

const description = {
  id: Id,
  name: z.string().nullable(),
  scopes: z.array(z.enum(SCOPES)),
  session: z.string().nullable(),
  /** What the name of a session that it makes must start with. Absent if any name will do. */
  namePrefix: z.string().optional(),
  createdBy: Id.nullable(),
  createdAt: Time,
  expiresAt: Time.nullable(),
};

export const Token = z.object(description).meta({ id: "Token" });
export type Token = z.output<typeof Token>;

/** The only time that a token's text is shown. */
export const NewToken = z.object({ ...description, token: z.string() }).meta({ id: "NewToken" });
export type NewToken = z.output<typeof NewToken>;

export const TokenRevocation = z.object({ id: Id, dryRun: z.boolean(), tokens: Count }).meta({ id: "TokenRevocation" });
export type TokenRevocation = z.output<typeof TokenRevocation>;

/** Who is calling: the answer of `GET /v1/me`. */
export const Identity = z
  .object({ owner: z.object({ id: Id, name: z.string() }), token: Token })
  .meta({ id: "Identity" });
export type Identity = z.output<typeof Identity>;

import { z } from "zod";
import { CheckpointFields, Lifetime } from "./checkpoints.js";
import { LIMITS } from "./limits.js";
import { PartInputs } from "./save.js";
import { Name, namedValues } from "./values.js";

/** Fields that are not given are copied from the source, except `pinned` and `ttlSeconds`. */
export const ForkRequest = z
  .strictObject({
    session: Name,
    parentSession: Name.optional(),
    ...CheckpointFields.shape,
    ...Lifetime.shape,
    parts: PartInputs.optional(),
    /** JSON merge patches (RFC 7396), by part name. */
    patch: namedValues(z.unknown(), LIMITS.parts).optional(),
  })
  .meta({ id: "ForkRequest" });
export type ForkRequest = z.output<typeof ForkRequest>;

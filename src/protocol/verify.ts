import { z } from "zod";
import { Count, Id, Name } from "./values.js";

/**
 * The optional JSON body of `POST /v1/verify` (scope `manage`), which answers 200 with a `VerifyReport`,
 * whatever it finds. One request does a bounded share of the work: send the same body again with
 * `cursor: nextCursor` until that is null. The data is sound if no page had a problem.
 */
export const VerifyRequest = z.strictObject({
  deep: z.boolean().default(false).meta({ description: "Also read, decrypt and check every stored byte." }),
  session: Name.optional().meta({ description: "Check this session alone, without its sub-sessions or forks." }),
  cursor: z.string().max(200).nullish(),
});
export type VerifyRequest = z.input<typeof VerifyRequest>;

/** A part or an attachment that cannot be read. A large one with several faults may be named more than once. */
export const VerifyProblem = z
  .object({
    /** `key`: its encryption key is missing or wrong. Nothing is lost, and it reads again once the key is back. */
    kind: z.enum(["damage", "key"]),
    session: z.string(),
    /** Null for an attachment whose checkpoint has not been saved. */
    checkpoint: Id.nullable(),
    /** One of these two is set. */
    part: z.string().optional(),
    attachment: z.string().optional(),
    message: z.string(),
  })
  .meta({ id: "VerifyProblem" });
export type VerifyProblem = z.output<typeof VerifyProblem>;

export const VerifyReport = z
  .object({
    deep: z.boolean(),
    /** This page's work. `parts` counts each checkpoint's parts and attachments; `bytes` were read and checked. */
    checked: z.object({ parts: Count, bytes: Count }),
    problems: z.array(VerifyProblem),
    nextCursor: z.string().nullable(),
  })
  .meta({ id: "VerifyReport" });
export type VerifyReport = z.output<typeof VerifyReport>;

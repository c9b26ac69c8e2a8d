import { z } from "zod";
import { Count, Time } from "./values.js";

/** The answer to `GET /health`, which needs no token. */
export const Health = z
  .object({
    status: z.literal("ok"),
    /** The release of Cairn. */
    version: z.string(),
    /** Cloudflare's id of the upload that answered. Null under `cairn serve`. */
    versionId: z.string().nullable(),
    /** The server's clock. */
    time: Time,
    /** How long the Worker waited for one call to D1, and for one to R2. */
    databaseMs: Count,
    bucketMs: Count,
  })
  .meta({ id: "Health" });
export type Health = z.output<typeof Health>;

import { z } from "zod";
import { LIMITS } from "./limits.js";
import { AnyObject } from "./values.js";

/** Schemas for values that arrive as text: query parameters and multipart fields. */

export const Flag = z.stringbool({ error: "must be true or false" });

export function numeric<Schema extends z.ZodType<number>>(schema: Schema): z.ZodType<number, unknown> {
  return z.preprocess((text) => (typeof text === "string" && /^\s*-?\d+\s*$/.test(text) ? Number(text) : text), schema);
}

const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)?(?:Z|([+\- ])(\d\d)(?::?(\d\d))?)?)?$/i;

/** An ISO 8601 date or time, as milliseconds. No offset means UTC; a space before one was a `+`. */
export const Instant = z.string().transform((text, context) => {
  const [, date, minutes = "00:00", seconds = ":00", sign, hours = "00", rest = "00"] = TIME.exec(text.trim()) ?? [];
  const time = Date.parse(`${date}T${minutes}${seconds}${sign === "-" ? "-" : "+"}${hours}:${rest}`);
  if (Number.isFinite(time) && z.iso.date().safeParse(date).success) return time;
  context.addIssue({ code: "custom", message: "must be ISO 8601, such as 2026-12-01 or 2026-12-01T09:30:00Z" });
  return z.NEVER;
});

/** A JSON object in a query. The Worker's query reader parses the text of parameters named `metadata`. */
export const Containing = AnyObject.meta({
  type: "string",
  description: "A JSON object that the metadata must contain.",
});

export const PageQuery = z.strictObject({
  limit: numeric(z.int().min(1).max(LIMITS.pageItems)).default(50),
  cursor: z.string().max(200).optional(),
  order: z.enum(["asc", "desc"]).default("desc"),
});
export type PageQuery = z.output<typeof PageQuery>;

export const DryRunQuery = z.strictObject({
  dryRun: Flag.default(false).meta({ description: "Report what would happen, and change nothing." }),
});

export const DeleteQuery = DryRunQuery.extend({
  force: Flag.default(false).meta({ description: "Delete pinned checkpoints too." }),
});
export type DeleteQuery = z.output<typeof DeleteQuery>;

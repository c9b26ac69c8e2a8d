import { z } from "zod";
import { ERROR_STATUS, type ErrorCode } from "./errors.js";
import { describeBytes, LIMITS } from "./limits.js";

export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return false;
  // A number kept with its exact digits is an object without a prototype.
  return Object.getPrototypeOf(value) === Object.prototype;
}

function atMost(characters: number): z.ZodString {
  const fits = (text: string): boolean =>
    text.length <= characters || (text.length <= 2 * characters && [...text].length <= characters);
  return z
    .string()
    .refine(fits, `is longer than the limit of ${characters} characters`)
    .meta({ maxLength: characters });
}

function printable(characters: number): z.ZodString {
  return atMost(characters).refine(
    (text) => !/[\p{Cc}\p{Cs}]/u.test(text),
    "must be well-formed Unicode without control characters",
  );
}

/** Limits a field by the size of its JSON. */
export function bounded<Schema extends z.ZodType>(schema: Schema): Schema {
  const size = (value: unknown): number =>
    new TextEncoder().encode(typeof value === "string" ? value : JSON.stringify(value)).length;
  return schema.refine(
    (value) => size(value) <= LIMITS.fieldBytes,
    `is larger than the limit of ${describeBytes(LIMITS.fieldBytes)}`,
  );
}

/** Text that addresses something: a session id, a part's name, a key. */
export const Name = printable(LIMITS.nameCharacters)
  .min(1, "must not be empty")
  .refine((text) => text !== "." && text !== "..", 'must not be "." or ".."');
export const Namespace = printable(LIMITS.namespaceCharacters);
/** Short text that describes something. It is returned as sent, whatever it holds. */
export const Label = atMost(LIMITS.nameCharacters);
export const Id = printable(64).min(1, "must not be empty");
export const Count = z.int().min(0);
export const Seconds = z.int().min(1).max(LIMITS.seconds);
export const Time = z.iso.datetime();
export const Sha256 = z.string().regex(/^[0-9a-f]{64}$/, "must be 64 lower-case hex digits");
export const ContentType = z
  .string()
  .max(LIMITS.contentTypeCharacters)
  .regex(/^[\w!#$&^.+-]+\/[\w!#$&^.+-]+( *;[ -~]*)?$/, "must be a media type, such as text/plain");

/** Any JSON object, passed through untouched: zod's records drop a key named `__proto__`. */
export const AnyObject = z.custom<JsonObject>(isJsonObject, "must be a JSON object").meta({ type: "object" });

/** A JSON object with any names as keys, `__proto__` included, and values of one schema. */
export function namedValues<Value extends z.ZodType>(
  value: Value,
  most: number,
): z.ZodType<Record<string, z.output<Value>>, Record<string, z.input<Value>>> {
  const checked = z
    .custom<Record<string, z.input<Value>>>(isJsonObject, "must be a JSON object")
    .transform((object, context) => {
      const entries = Object.entries(object);
      if (entries.length > most) {
        context.addIssue({ code: "custom", message: `has ${entries.length} entries, over the limit of ${most}` });
        return z.NEVER;
      }
      const parse = <Schema extends z.ZodType>(schema: Schema, input: unknown, name: string): z.output<Schema> => {
        const result = schema.safeParse(input, { reportInput: true });
        for (const issue of result.error?.issues ?? []) context.addIssue({ ...issue, path: [name, ...issue.path] });
        return result.data as z.output<Schema>;
      };
      return Object.fromEntries(entries.map(([name, entry]) => [parse(Name, name, name), parse(value, entry, name)]));
    });
  const { $schema, ...additionalProperties } = z.toJSONSchema(value, { io: "input", unrepresentable: "any" });
  return checked.meta({ type: "object", maxProperties: most, additionalProperties });
}

export const ErrorResponse = z
  .object({
    error: z.object({
      code: z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]),
      message: z.string(),
      requestId: z.string(),
      hint: z.string().optional(),
      details: AnyObject.optional(),
    }),
  })
  .meta({ id: "Error" });

export interface Page<Item> {
  items: Item[];
  /** Null only at the end of the list. A page may be short, or empty, before that. */
  nextCursor: string | null;
}

export function pageOf<Item extends z.ZodType>(item: Item): z.ZodType<Page<z.output<Item>>> {
  return z.object({ items: z.array(item), nextCursor: z.string().nullable() });
}

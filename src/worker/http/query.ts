import { z } from "zod";
import { ApiError, quote } from "../../protocol/errors.js";
import { parseJsonText } from "../platform/json-body.js";
import { validate } from "../platform/validate.js";

function isList(schema: z.core.$ZodType | undefined): boolean {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return isList(schema.unwrap());
  return schema instanceof z.ZodArray;
}

export function validateQuery<Schema extends z.ZodObject>(schema: Schema, url: URL): z.output<Schema> {
  const entries = [...new Set(url.searchParams.keys())].map((name) => {
    const values = url.searchParams.getAll(name);
    if (name === "include")
      return [
        name,
        values
          .flatMap((value) => value.split(","))
          .map((value) => value.trim())
          .filter(Boolean),
      ];
    if (isList(schema.shape[name])) return [name, values];
    if (values.length > 1) throw new ApiError("BAD_REQUEST", `The parameter ${quote(name)} is given twice`);
    if (name === "metadata") return [name, parseJsonText(values[0] ?? "", 'The parameter "metadata"')];
    // A bare flag must not be taken for false: `?dryRun` would delete.
    return [name, name === "dryRun" && values[0] === "" ? "true" : values[0]];
  });
  return validate(schema, Object.fromEntries(entries), "parameter");
}

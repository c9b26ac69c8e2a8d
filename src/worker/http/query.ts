import { z } from "zod";
import { validate } from "../platform/validate.js";
import { PARAMETER_READERS, singleText } from "./query-values.js";

function isList(schema: z.core.$ZodType | undefined): boolean {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return isList(schema.unwrap());
  return schema instanceof z.ZodArray;
}

/** Checks a URL's query against a route's schema. A parameter may be repeated only if it is a list. */
export function validateQuery<Schema extends z.ZodObject>(schema: Schema, url: URL): z.output<Schema> {
  const entries = [...new Set(url.searchParams.keys())].map((name) => {
    const texts = url.searchParams.getAll(name);
    const read = PARAMETER_READERS.get(name);
    if (read) return [name, read(texts, name)];
    return [name, isList(schema.shape[name]) ? texts : singleText(texts, name)];
  });
  return validate(schema, Object.fromEntries(entries), "parameter");
}

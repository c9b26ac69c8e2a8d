// LangGraph for Python stores an object as a MessagePack extension. Most hold `[module, class, arguments]`.

import { asArray } from "../text/json-values.js";

const [POSITIONAL, NUMPY_ARRAY, TRANSCRIPT_POINTER] = [1, 6, 8];
export const DELTA_SNAPSHOT = 7;
/** The extensions whose arguments are a map of the object's fields: a dataclass or its like, and pydantic's models. */
export const WITH_FIELDS = [2, 4, 5];

/** An object as the data that it was made from. No class is looked up, and nothing is run. */
export function dataOfObject(type: number, content: unknown): unknown {
  if (type === DELTA_SNAPSHOT) return { type: "delta_snapshot", value: content };
  const [first, second, given, fourth] = asArray(content);
  if (type === NUMPY_ARRAY) return { dtype: first, shape: second, order: given, data: fourth };
  if (type >= TRANSCRIPT_POINTER) return content;
  if (second === "Overwrite") return { type: "__overwrite__", ...(given as object) };
  if (type !== POSITIONAL) return given ?? null;
  const [node, args] = asArray(given);
  return second === "Send" ? { node, args } : { [String(second)]: given };
}

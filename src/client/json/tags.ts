// Tagged JSON holds the values that JSON has no form for. Each is written as `{ "$cairn": KIND, "$value": CONTENTS }`,
// as in `{ "$cairn": "Set", "$value": [1, 2] }`. Only a document that is declared as tagged is searched for tags, so in
// plain JSON these keys mean nothing.
import { localError } from "../base/errors.js";
import { BUILT_INS } from "./built-ins.js";

export const KIND = "$cairn";
export const CONTENTS = "$value";

type Entries = [string, unknown][];

/** The kinds that are not built-in classes. */
const MAKERS = new Map<string, (contents: never) => unknown>(
  Object.entries({
    undefined: () => undefined,
    number: Number,
    bigint: BigInt,
    // An object that has a `$cairn` key of its own.
    object: (entries: Entries) => Object.fromEntries(entries),
    "object without prototype": (entries: Entries) => Object.setPrototypeOf(Object.fromEntries(entries), null),
    // An array with holes or with named properties.
    array: ({ length, entries }: { length: number; entries: Entries }) =>
      Object.defineProperties(new Array(length), Object.getOwnPropertyDescriptors(Object.fromEntries(entries))),

    // Only the Python SDK writes the rest. Each loads as the nearest thing that JavaScript has.
    tuple: (items: unknown[]) => items,
    frozenset: (items: unknown[]) => new Set(items),
    // A time without a zone names no instant, so it stays text.
    datetime: (text: string) => (/[+-]\d\d:\d\d$/.test(text) ? new Date(text) : text),
    date: String,
    time: String,
    timedelta: (fields: object) => fields,
    Decimal: String,
    UUID: String,
  }),
);

/** Replaces the tags in freshly parsed JSON by the values that they stand for. It changes `json` in place. */
export function reviveTags(json: unknown): unknown {
  if (typeof json !== "object" || json === null) return json;
  const members = json as Record<string, unknown>;
  for (const key of Object.keys(members)) {
    const inner = members[key];
    if (typeof inner === "object") members[key] = reviveTags(inner);
  }
  if (!Object.hasOwn(members, KIND)) return json;

  const { [KIND]: kind, [CONTENTS]: contents, ...patched } = members;
  const make = MAKERS.get(String(kind)) ?? BUILT_INS.get(String(kind))?.make;
  if (!make) {
    throw localError("BAD_REQUEST", `A saved value is of the unknown kind ${JSON.stringify(kind)}`, {
      hint: "It may have been saved by a newer version of the SDK.",
    });
  }
  const value = make(contents as never);
  if (Object.keys(patched).length === 0) return value;
  // A fork's merge patch has added members to the tag. Such a patch adds to an object, and replaces any other value.
  return String(kind).startsWith("object") ? { ...(value as object), ...patched } : patched;
}

import type { Cairn, Checkpoint, ForkRequest, Part } from "../../client/index.js";
import { MsgpackError } from "../../formats/langgraph/msgpack.js";
import { patchMsgpack } from "../../formats/langgraph/msgpack-patch.js";
import { isLangGraphCheckpoint, isMsgpackType, typeOfPart } from "../../formats/langgraph/parts.js";
import { decodeValue } from "../../formats/langgraph/values.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { isJsonLinesType } from "../../formats/text/content-type.js";
import { parseExact, stringifyExact } from "../../formats/text/exact-numbers.js";
import { isObject, tryParseJson, valueToText } from "../../formats/text/json-values.js";
import { isJsonPart } from "../data/contents.js";
import { decodeText, UTF8 } from "../data/text.js";

const MAX_EDITED_BYTES = 1_000_000;
const USE_LANGGRAPH = "Fork first, and then change it with LangGraph's update_state (updateState).";
const USE_SDK = "Change it with the SDK or the CLI.";

/** A part as a person edits it. JSON is indented for that, and MessagePack is edited as JSON. */
export interface Edit {
  name: string;
  part: Part;
  bytes: Uint8Array;
  original: string;
  text: string;
}

/** The edits of a checkpoint's parts, by the parts' names. */
export type Edits = ReadonlyMap<string, Edit>;

function isMsgpack({ contentType }: Part): boolean {
  return isMsgpackType(contentType);
}

/** Reads a part for editing. If it cannot be edited here, it returns a sentence that says what to do instead. */
export async function startEdit(
  cairn: Cairn,
  checkpoint: Checkpoint,
  name: string,
  signal: AbortSignal,
): Promise<Edit | string> {
  const part = checkpoint.parts[name] as Part;
  const isValue = isJsonPart(part) || isMsgpack(part);
  if (isLangGraphCheckpoint(checkpoint) && !isValue)
    return `This channel is not stored as a plain value. ${USE_LANGGRAPH}`;
  if (part.size > MAX_EDITED_BYTES) return `It is over ${formatBytes(MAX_EDITED_BYTES)}. ${USE_SDK}`;
  const bytes = await cairn.checkpoints.readPart(checkpoint.id, name, { signal });
  const decoded = decodeText(bytes);
  const value = isMsgpack(part) ? decodeValue(typeOfPart(part.contentType), bytes) : tryParseJson(decoded?.text ?? "");
  // A text box would change another encoding, and every carriage return.
  const isPlainText = !isValue && decoded?.encoding === UTF8 && !decoded.text.includes("\r");
  const original = isPlainText ? decoded.text : isValue && value !== undefined ? stringifyExact(value, 2) : undefined;
  if (original === undefined)
    return `Only a value, or UTF-8 text with plain line feeds, can be changed here. ${USE_SDK}`;
  return { name, part, bytes, original, text: original };
}

export function changedOf(edits: Edits): Edit[] {
  return [...edits.values()].filter(({ original, text }) => text !== original);
}

/** The JSON merge patch that turns one value into another. */
function patchBetween(before: unknown, after: unknown): unknown {
  if (!isObject(after)) return after;
  const old = new Map(isObject(before) ? Object.entries(before) : []);
  const removed = [...old.keys()].filter((key) => !Object.hasOwn(after, key));
  const changed = Object.entries(after).filter(
    ([key, value]) => valueToText([value], 0) !== valueToText(old.has(key) ? [old.get(key)] : [], 0),
  );
  if (changed.some(([, value]) => value === null))
    throw new MsgpackError("a patch cannot set a key to null, only remove it");
  return Object.fromEntries([
    ...removed.map((key) => [key, null]),
    ...changed.map(([key, value]) => [key, patchBetween(old.get(key), value)]),
  ]);
}

const patchOf = ({ original, text }: Edit): unknown => patchBetween(parseExact(original), parseExact(text));

function problemOfEdit(edit: Edit): string | undefined {
  const { name, part, bytes, text } = edit;
  if ((isJsonPart(part) || isMsgpack(part)) && tryParseJson(text) === undefined) return `${name} is not valid JSON.`;
  if (isJsonLinesType(part.contentType)) {
    const broken = text.split("\n").findIndex((line) => line.trim() !== "" && tryParseJson(line) === undefined);
    return broken < 0 ? undefined : `Line ${broken + 1} of ${name} is not valid JSON.`;
  }
  try {
    // The server applies the patch with this same function, so what it would refuse is known while the person types.
    if (isMsgpack(part)) patchMsgpack(bytes, patchOf(edit));
    return undefined;
  } catch (error) {
    if (!(error instanceof MsgpackError)) throw error;
    return `${name} cannot be changed so: ${error.message}. ${USE_LANGGRAPH}`;
  }
}

/** What is wrong with the edits, if anything is. */
export function problemOf(edits: Edits): string | undefined {
  return changedOf(edits).map(problemOfEdit).find(Boolean);
}

/** The fields of a fork's request that make the edits. MessagePack is patched, so that its Python objects stay such. */
export function requestOf(edits: Edits): Pick<ForkRequest, "parts" | "patch"> {
  const changed = changedOf(edits);
  const whole = ({ name, part, text }: Edit): [string, unknown] => [
    name,
    { text: isJsonPart(part) ? stringifyExact(parseExact(text), 0) : text, contentType: part.contentType },
  ];
  return {
    parts: Object.fromEntries(changed.filter(({ part }) => !isMsgpack(part)).map(whole)) as ForkRequest["parts"],
    patch: Object.fromEntries(changed.filter(({ part }) => isMsgpack(part)).map((edit) => [edit.name, patchOf(edit)])),
  };
}

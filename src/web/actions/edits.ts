import { inlineContent } from "../../client/content/inline.js";
import type { Cairn, Checkpoint, ForkRequest, Part } from "../../client/index.js";
import { editPart, RecordsEditError } from "../../formats/langgraph/edit.js";
import { MsgpackError } from "../../formats/langgraph/msgpack.js";
import { isLangGraphCheckpoint, isMsgpackType } from "../../formats/langgraph/parts.js";
import { decodePart } from "../../formats/langgraph/values.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { isJsonLinesType, isJsonType } from "../../formats/text/content-type.js";
import { stringifyExact } from "../../formats/text/exact-numbers.js";
import { tryParseJson } from "../../formats/text/json-values.js";
import { decodeText, UTF8 } from "../data/text.js";

const MAX_EDITED_BYTES = 1_000_000;
const USE_LANGGRAPH = "Fork first, and then change it with LangGraph's update_state (updateState).";
const USE_SDK = "Change it with the SDK or the CLI.";

interface Content {
  contentType: string;
  bytes: Uint8Array;
}

/** A part as a person edits it. */
export interface Edit extends Content {
  name: string;
  /** JSON is indented for editing. A LangGraph channel or MessagePack is edited as the JSON that it decodes to. */
  form: "text" | "json" | "decoded";
  original: string;
  text: string;
  /** What the fork would hold, or a sentence that says why the text cannot be stored. */
  outcome: Content | string;
}

/** The edits of a checkpoint's parts, by the parts' names. */
export type Edits = ReadonlyMap<string, Edit>;

/** The text that is edited. Undefined if the part has none. */
function textOf({ contentType, bytes }: Content, form: Edit["form"]): string | undefined {
  if (form === "decoded") return stringifyExact(decodePart(contentType, bytes), 2);
  const decoded = decodeText(bytes);
  if (form === "json") return stringifyExact(tryParseJson(decoded?.text ?? ""), 2);
  // A text box would change another encoding, and every carriage return.
  return decoded?.encoding === UTF8 && !decoded.text.includes("\r") ? decoded.text : undefined;
}

/** Reads a part for editing. If it cannot be edited here, it returns a sentence that says what to do instead. */
export async function startEdit(
  cairn: Cairn,
  checkpoint: Checkpoint,
  name: string,
  signal: AbortSignal,
): Promise<Edit | string> {
  const { size, contentType } = checkpoint.parts[name] as Part;
  const isChannel = isLangGraphCheckpoint(checkpoint);
  const advice = isChannel ? USE_LANGGRAPH : USE_SDK;
  if (size > MAX_EDITED_BYTES) return `It is over ${formatBytes(MAX_EDITED_BYTES)}. ${advice}`;
  const content = { contentType, bytes: await cairn.checkpoints.readPart(checkpoint.id, name, { signal }) };
  const form = isJsonType(contentType) ? "json" : isChannel || isMsgpackType(contentType) ? "decoded" : "text";
  const original = textOf(content, form);
  if (original === undefined)
    return `Only a value, or UTF-8 text with plain line feeds, can be changed here. ${advice}`;
  return { ...content, name, form, original, text: original, outcome: content };
}

function outcomeOf({ name, form, contentType, bytes }: Edit, text: string): Edit["outcome"] {
  const holding = (stored: string): Content => ({ contentType, bytes: new TextEncoder().encode(stored) });
  if (form === "text") {
    const lines = isJsonLinesType(contentType) ? text.split("\n") : [];
    const broken = lines.findIndex((line) => line.trim() !== "" && tryParseJson(line) === undefined);
    return broken < 0 ? holding(text) : `Line ${broken + 1} of ${name} is not valid JSON.`;
  }
  const value = tryParseJson(text);
  if (value === undefined) return `${name} is not valid JSON.`;
  if (form === "json") return holding(stringifyExact(value, 0));
  try {
    return editPart(contentType, bytes, value);
  } catch (error) {
    if (!(error instanceof MsgpackError || error instanceof RecordsEditError)) throw error;
    return `${name} cannot be changed so: ${error.message}. ${USE_LANGGRAPH}`;
  }
}

export function withText(edit: Edit, text: string): Edit {
  return { ...edit, text, outcome: outcomeOf(edit, text) };
}

export function changedOf(edits: Edits): Edit[] {
  return [...edits.values()].filter(({ original, text }) => text !== original);
}

/** What is wrong with the edits, if anything is. */
export function problemOf(edits: Edits): string | undefined {
  return changedOf(edits)
    .map(({ outcome }) => outcome)
    .find((outcome) => typeof outcome === "string");
}

/** The parts of a fork's request that make the edits. */
export function partsOf(edits: Edits): ForkRequest["parts"] {
  return Object.fromEntries(
    changedOf(edits).flatMap(({ name, outcome }) =>
      typeof outcome === "string"
        ? []
        : [[name, { ...inlineContent(outcome.bytes), contentType: outcome.contentType }]],
    ),
  );
}

// Turns a saved transcript into the document that `opencode import` takes.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { asArray, asObject, asString, type UnknownObject } from "../../../formats/text/json-values.js";
import { isOpencodeMessage } from "../../../formats/transcripts/opencode.js";
import { hashOf } from "../../base/disk.js";
import { firstRecordOf, linesOfFile } from "../core/lines.js";
import { toolResultName } from "./plugin/paths.js";

/** An id is a kind, 12 digits by which it sorts, and these random characters. */
const RANDOM_LENGTH = 14;
const QUOTED_ID = /(?<=")(?:ses|msg|prt)_[0-9a-f]{12}[0-9A-Za-z]{14}(?=\\?")/g;

/** The kind and the digits, which tell a conversation's messages apart. */
export const lastingId = (id: string): string => id.slice(0, -RANDOM_LENGTH);

/** Another id that sorts as `id` does. The same `salt` gives the same one. */
export const newId = (id: string, salt: string = randomUUID()): string =>
  lastingId(id) + hashOf(salt + id).slice(0, RANDOM_LENGTH);

export const conversationIdOf = (transcript: string): string | undefined =>
  asString(asObject(firstRecordOf(transcript).session).id);

/**
 * Makes the function that turns the JSON of a saved conversation into that of the conversation `id`. The ids of messages,
 * parts and subagents are unique in the whole database, so a new conversation needs new ones of those too.
 */
export function renamer(savedId: string | undefined, id: string): (json: string) => string {
  if (savedId === id) return (json) => json;
  return (json) => json.replace(QUOTED_ID, (old) => (old === savedId ? id : newId(old, id)));
}

/** The document, in pieces. `results` is the folder that the long tool results are now in. */
export function* importDocument(
  transcript: string,
  rename: (json: string) => string,
  results: string,
): Generator<Buffer, void> {
  const piece = (before: string, value: unknown): Buffer => Buffer.from(before + rename(JSON.stringify(value)));
  const session = asObject(firstRecordOf(transcript).session);
  // `opencode --continue` takes the conversation that was updated last.
  yield piece('{"info":', { ...session, time: { ...asObject(session.time), updated: Date.now() } });
  yield Buffer.from(',"messages":[');
  let separator = "";
  for (const { record } of linesOfFile(transcript)) {
    if (!isOpencodeMessage(record)) continue;
    yield piece(separator, {
      ...record,
      parts: asArray(record.parts).map((part) => usablePart(asObject(part), results)),
    });
    separator = ",";
  }
  yield Buffer.from("]}");
}

function usablePart(part: UnknownObject, results: string): UnknownObject {
  // A model's API refuses thinking that no longer matches its signature.
  if (part.type === "reasoning" && asString(part.text)?.includes("[REDACTED: "))
    return { ...part, type: "text", text: "[REDACTED: thinking that held a secret]", metadata: undefined };
  const state = asObject(part.state);
  const metadata = asObject(state.metadata);
  const name = toolResultName(metadata.outputPath);
  if (name === undefined) return part;
  const outputPath = join(results, name);
  const output = asString(state.output)?.replaceAll(String(metadata.outputPath), () => outputPath);
  return { ...part, state: { ...state, output, metadata: { ...metadata, outputPath } } };
}

import { isUtf8 } from "node:buffer";
import type { StoredPart } from "../model/stored-parts.js";
import { withoutByteOrderMark } from "../platform/bytes.js";
import { JSON_TYPE } from "../platform/json-scan.js";
import { MARGIN, type Pair } from "./pair.js";

/*
 * Chooses how to compare a part. Parts sent by curl or as plain bytes have no useful content type, so their content is
 * sampled.
 */

const BINARY_TYPE =
  /^((image(?!\/svg)|audio|video|font)\/|application\/(.*[+.-])?(gzip|zip|zstd|tar|pdf|wasm|sqlite3|msgpack|bundle|x-langgraph-(records|transcript))\b)/i;
const JSONL_TYPE = /^[^;]*(ndjson|jsonl|json-?lines|cairn\.workspace-index)/i;
const JSONL_NAME = /\.(jsonl|ndjson)$/i;
/** Matches where one line of JSON ends and another begins, which cannot occur inside a single JSON value. */
const RECORDS = /[}\]]\r?\n[\r\n]*[{[] ?["{[]/;

/**
 * If `json` is true, the part is compared as JSON, provided that all of it parses. Failing that, it is compared as
 * `otherwise`.
 */
export interface Guess {
  json: boolean;
  otherwise: "jsonl" | "text" | "binary";
}

export const NOT_UTF8 = { format: "binary", notUtf8: true } as const;

export function isDeclaredBinary(part: StoredPart | undefined): boolean {
  return part !== undefined && BINARY_TYPE.test(part.contentType);
}

export function isDeclaredText(part: StoredPart | undefined): boolean {
  return part !== undefined && (/^text\//i.test(part.contentType) || JSON_TYPE.test(part.contentType));
}

export function isText(bytes: Buffer): boolean {
  return !bytes.includes(0) && isUtf8(bytes);
}

/** Like `isText`, for a sample that may begin or end in the middle of a UTF-8 character. Those pieces are ignored. */
function isTextSample(bytes: Buffer): boolean {
  let [start, end] = [0, bytes.length];
  if (end >= MARGIN / 2) {
    while (start < 3 && (bytes[start] as number) >> 6 === 2) start++;
    while (end > bytes.length - 3 && (bytes[end - 1] as number) >> 6 === 2) end--;
    if ((bytes[end - 1] as number) >> 6 === 3) end--;
  }
  return isText(bytes.subarray(start, end));
}

function hasRecords(sample: string): boolean {
  if (!RECORDS.test(sample)) return false;
  const lines = sample.split("\n").slice(1);
  return 2 * lines.filter((line) => /^([{[]|\s*$)/.test(line)).length >= lines.length;
}

/**
 * Guesses the format from the bytes around the first difference, at `start`. It reads the part's beginning only if they
 * leave doubt.
 */
export async function guessFormat(pair: Pair, start: number): Promise<Guess> {
  const sides = [pair.before, pair.after].filter((side) => side.size > 0);
  const declared = (type: RegExp): boolean => sides.some(({ part }) => type.test(part?.contentType ?? ""));
  if (declared(JSONL_TYPE) || JSONL_NAME.test(sides[0]?.part?.name ?? "")) return { json: false, otherwise: "jsonl" };

  const samples: Buffer[] = [];
  for (const side of sides)
    if (side.size > start) samples.push(await side.read(start - MARGIN / 2, start + MARGIN / 2));
  const texts = samples.map((sample) => sample.toString("latin1"));
  if (texts.some(hasRecords)) return { json: false, otherwise: "jsonl" };
  const plain = samples.every(isTextSample) ? "text" : "binary";
  const grew = start > 0 && start === pair.shorter;
  if (grew && plain === "text" && !texts.some((text) => /\}\r?\n|\n\{/.test(text)) && start > MARGIN) {
    return { json: false, otherwise: "text" };
  }

  const heads: string[] = [];
  for (const side of sides) heads.push(withoutByteOrderMark(await side.read(0, MARGIN / 2)).toString("latin1"));
  const hasLines = [...texts, ...heads].some((text) => /\n[^ \t]/.test(text) || text.endsWith("\n"));
  const isJsonl = heads.every((head) => /^\s*\{ ?"/.test(head)) && (hasLines || pair.shorter > MARGIN / 2);
  return {
    json: plain === "text" && (declared(JSON_TYPE) || heads.every((head) => /^\s*[{[]/.test(head))),
    otherwise: isJsonl && sides.length > 0 ? "jsonl" : plain,
  };
}

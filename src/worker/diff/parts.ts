import { DIFF_LIMITS, type Diff, type DiffQuery, type PartDiff } from "../../protocol/diff.js";
import { describeBytes } from "../../protocol/limits.js";
import type { StoredPart } from "../model/stored-parts.js";
import { withoutByteOrderMark } from "../platform/bytes.js";
import { isJson } from "../platform/json-scan.js";
import { revisionKey } from "../storage/revisions.js";
import { ChangeList, Cut } from "./budget.js";
import { guessFormat, isDeclaredBinary, isDeclaredText, NOT_UTF8 } from "./format.js";
import { diffJson, kindOf } from "./json.js";
import { diffEntries } from "./jsonl.js";
import { areMsgpack, diffMsgpack } from "./msgpack.js";
import { Pair, type Reading, type Side } from "./pair.js";
import { memoryFor } from "./regions.js";
import { diffText } from "./text.js";

type Detail = Omit<PartDiff, "name" | "change" | "before" | "after">;

async function unlessCut<Result>(work: Promise<Result>): Promise<Result | { cut: string }> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Cut) return { cut: error.message };
    throw error;
  }
}

/**
 * Whether two parts have the same bytes. Different hashes are enough to say no. Equal hashes are enough to say yes only
 * if the Worker computed both, so that a client's wrong hash cannot hide a difference.
 */
async function sameBytes(reading: Reading, a: StoredPart, b: StoredPart): Promise<boolean> {
  if (a.size !== b.size) return false;
  if (a.size === 0 || revisionKey(a) === revisionKey(b)) return true;
  if (a.sha256 && b.sha256 && a.sha256 !== b.sha256) return false;
  if (a.hashed && b.hashed) return true;
  return (await (await Pair.open(reading, a, b)).sharedStart()) === a.size;
}

/** Undefined if either side is not one JSON value. */
function asJson(pair: Pair, { budget }: Reading, limit: number): Promise<Detail | undefined> {
  const read = async (side: Side): Promise<Buffer | undefined> =>
    side.part && withoutByteOrderMark(await side.read(0, side.size));
  return pair.withMemory(memoryFor(pair.before.size + pair.after.size), async () => {
    const [before, after] = [await read(pair.before), await read(pair.after)];
    if ((before && !isJson(before)) || (after && !isJson(after))) return undefined;
    const { items, cut } = diffJson(before, after, new ChangeList(budget, limit));
    return { format: "json", changes: items, cut };
  });
}

async function detailOf(
  reading: Reading,
  a: StoredPart | undefined,
  b: StoredPart | undefined,
  limit: number,
): Promise<Detail> {
  if (areMsgpack(a, b)) return diffMsgpack(await Pair.open(reading, a, b), reading.budget, limit);
  if (isDeclaredBinary(a) || isDeclaredBinary(b)) return { format: "binary" };
  const pair = await Pair.open(reading, a, b);
  const start = await pair.sharedStart();
  const { json, otherwise } = await guessFormat(pair, start);
  const fits = Math.max(pair.before.size, pair.after.size) <= DIFF_LIMITS.windowBytes;
  const found = json && fits ? await asJson(pair, reading, limit) : undefined;
  if (found) return found;
  if (otherwise === "binary") return isDeclaredText(a) || isDeclaredText(b) ? NOT_UTF8 : { format: "binary" };
  const lines: Detail = await (otherwise === "jsonl" ? diffEntries : diffText)(pair, start, reading.budget, limit);
  if (!json || fits || !lines.cut || lines.patch || lines.entries?.length) return lines;
  return { cut: `JSON of over ${describeBytes(DIFF_LIMITS.windowBytes)} is compared only as lines. ${lines.cut}` };
}

function sideOf(part: StoredPart | undefined): PartDiff["before"] {
  return part && { size: part.size, contentType: part.contentType, sha256: part.sha256 || undefined };
}

export async function diffParts(
  reading: Reading,
  before: Map<string, StoredPart>,
  after: Map<string, StoredPart>,
  { part: wanted, limit }: DiffQuery,
): Promise<Pick<Diff, "parts" | "unchanged">> {
  const parts: PartDiff[] = [];
  const unchanged: string[] = [];
  const detailed: PartDiff[] = [];
  // First settle which parts differ, so that the details of one part cannot use up the budget that this needs.
  for (const name of [...new Set([...before.keys(), ...after.keys()])].sort()) {
    const [a, b] = [before.get(name), after.get(name)];
    const same = a && b ? await unlessCut(sameBytes(reading, a, b)) : false;
    const part: PartDiff = { name, change: kindOf(a, b), before: sideOf(a), after: sideOf(b) };
    if (same === true && a?.contentType === b?.contentType) unchanged.push(name);
    else parts.push(typeof same === "boolean" ? part : { ...part, change: "unknown", ...same });
    if (same === false && limit > 0 && (wanted?.includes(name) ?? true)) detailed.push(part);
  }
  // Changed parts get their details before added or removed ones, and small parts before large, so that one long
  // history cannot use up the budget before a small state is compared.
  const weight = (part: PartDiff): number => (part.before?.size ?? 0) + (part.after?.size ?? 0);
  const isWhole = (part: PartDiff): number => Number(part.change !== "changed");
  for (const part of detailed.sort((a, b) => isWhole(a) - isWhole(b) || weight(a) - weight(b))) {
    Object.assign(part, await unlessCut(detailOf(reading, before.get(part.name), after.get(part.name), limit)));
  }
  return { parts, unchanged };
}

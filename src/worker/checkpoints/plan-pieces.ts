/*
 * Plans the values of a request that are given as `pieces`. They all go to one log, because only there can they share
 * bytes: `storage/combine.ts` says how.
 */
import type { PieceOp } from "../../protocol/delta.js";
import { ApiError, hasCode } from "../../protocol/errors.js";
import { describeBytes, LIMITS, MIB } from "../../protocol/limits.js";
import type { Source } from "../../protocol/save.js";
import type { Access } from "../auth/access.js";
import { type Context, withMemory } from "../platform/context.js";
import { type Rows, WriteConflict } from "../platform/database.js";
import type { Sql } from "../platform/sql.js";
import { Combiner, TooManyRanges } from "../storage/combine.js";
import { type LabelledLog, type LogTarget, logTargetFor } from "../storage/log-targets.js";
import type { LogWrite, LogWrites, PlannedRevision } from "../storage/log-writes.js";
import { markShared } from "../storage/logs.js";
import { makeRoomToCombine } from "../storage/range-limit.js";
import { union } from "../storage/ranges.js";
import { readAll } from "../storage/read.js";
import { addPiece, endOf, lengthOf, logRecipe, type Range, type Recipe, RecipeIndex } from "../storage/recipes.js";
import { revisionKey } from "../storage/revisions.js";
import type { NewBytes } from "./new-bytes.js";
import {
  guardSources,
  isStored,
  type SourceQueries,
  type SourceRequest,
  type StoredSource,
  sourcesGone,
  storedSources,
} from "./sources.js";

/** The most that one request copies from sources in other logs than its own. */
const MAX_MOVED_BYTES = 8 * MIB;

/** A part or an attachment that is made of pieces. */
export interface PiecedValue {
  /** How a source in the same request names it. */
  address: { part: string } | { key: string; attachment: string };
  /** Names it in errors. */
  what: string;
  /** Undefined for an attachment that was sent whole. */
  pieces: PieceOp[] | undefined;
  newBytes: NewBytes;
  sha256: string | undefined;
  maxSize: number;
}

export interface PiecesPlan {
  revisions: Map<PiecedValue, PlannedRevision>;
  /** They go before the write's statements, and before any attachment is replaced. */
  guards: Sql[];
  /** They go after the write's statements. */
  statements: Sql[];
}

/** The label of the log that takes a session's attachments and pieced parts, unless they build on another. */
export const sessionLogLabel = (session: number): string => String(session);

/** Adds the values' bytes and revisions to `writes`. */
export async function planPieces(
  context: Context,
  access: Access,
  session: number,
  request: SourceRequest,
  values: PiecedValue[],
  rows: Rows<SourceQueries> & { logs: LabelledLog[] },
  writes: LogWrites,
): Promise<PiecesPlan> {
  if (values.length === 0) return { revisions: new Map(), guards: [], statements: [] };
  const hasPieces = values.some((value) => value.pieces);
  const stored = hasPieces ? await storedSources(context, access, session, request, rows) : new Map();
  const ordered = checkAndOrder(request, values, stored);
  const copied = rangesCopied(values, stored);
  const write = writes.to(
    chooseLog(copied, hasPieces ? rows.headLog[0] : undefined) ??
      logTargetFor(context, sessionLogLabel(session), rows.logs),
  );

  const combiner = new Combiner();
  const layouts = await moveIntoLog(context, access.owner, copied, write);
  for (const source of copied.keys())
    if (source.log === write.log.id) layouts.set(source.number, combiner.addSource(source.flatRevision));
  const indexes = new Map([...layouts].map(([number, layout]) => [number, new RecipeIndex(layout)]));

  const revisions = new Map<PiecedValue, PlannedRevision>();
  try {
    for (const { value, sourceNumbers } of ordered) {
      const { forLog, recipe } = value.newBytes;
      const newBytes = write.addBytes(forLog, recipe);
      const layout = combiner.layOut(opsOf(value), newBytes, (number) => indexes.get(number) as RecipeIndex);
      if (sourceNumbers.length > 0) {
        const index = new RecipeIndex(layout);
        for (const number of sourceNumbers) indexes.set(number, index);
      }
      const same = sameAsSource(value, stored);
      const hash = { sha256: value.sha256 ?? null, hashed: false };
      revisions.set(
        value,
        same?.log === write.log.id ? same : write.addRevision({ ...combiner.draft(layout), ...hash }),
      );
    }
  } catch (error) {
    if (!(error instanceof TooManyRanges)) throw error;
    const used = [...copied].map(([{ flatRevision }, ranges]) => ({ flatRevision, ranges }));
    if (await makeRoomToCombine(context, access.owner, used)) throw new WriteConflict();
    const all = (request.sources ?? []).map((_, number) => number);
    throw sourcesGone(all, `and the others would make a value of more than the limit of ${LIMITS.partRanges} ranges`);
  }
  const seen = [...stored.values()];
  return {
    revisions,
    guards: [
      ...(seen.length > 0 ? [guardSources(context.now(), access.owner, session, request, seen)] : []),
      ...combiner.guards(),
    ],
    statements: hasPieces ? [markShared([write.log.id])] : [],
  };
}

function opsOf({ pieces, newBytes }: PiecedValue): PieceOp[] {
  return pieces ?? [lengthOf(newBytes.recipe)];
}

function copiesOf(value: PiecedValue): Exclude<PieceOp, number>[] {
  return opsOf(value).filter((op) => typeof op !== "number");
}

export function sizeOfValue(value: PiecedValue): number {
  return opsOf(value).reduce<number>((size, op) => size + (typeof op === "number" ? op : op[2]), 0);
}

function addressKey(address: PiecedValue["address"] | Source): string {
  return "part" in address ? address.part : `${address.key}\n${address.attachment}`;
}

/**
 * Checks that every piece lies within its source, and orders the values so that each comes after those that it copies
 * from. `sourceNumbers` are the places at which `sources` names the value.
 */
function checkAndOrder(
  { sources = [], namespace = "" }: SourceRequest,
  values: PiecedValue[],
  stored: Map<number, StoredSource>,
): { value: PiecedValue; sourceNumbers: number[] }[] {
  const byAddress = new Map(values.map((value) => [addressKey(value.address), value]));
  const inRequest = sources.map((source) =>
    isStored(source) || ("key" in source && (source.namespace ?? namespace) !== namespace)
      ? undefined
      : byAddress.get(addressKey(source)),
  );
  const sizes = new Map<PiecedValue, number>();
  const begun = new Set<PiecedValue>();
  const visit = (value: PiecedValue): number => {
    const known = sizes.get(value);
    if (known !== undefined) return known;
    const refuse = (fault: string): ApiError => new ApiError("BAD_REQUEST", `The pieces of ${value.what} ${fault}`);
    if (begun.has(value)) throw refuse("copy from themselves, directly or through another value");
    begun.add(value);
    let copiedBytes = 0;
    for (const [number, offset, length] of copiesOf(value)) {
      if (number >= sources.length) throw refuse(`copy from source ${number}, but the request has ${sources.length}`);
      const other = inRequest[number];
      const size = other ? visit(other) : stored.get(number)?.size;
      // An attachment that keeps its first value is not written, so this is not always the client's mistake.
      if (size === undefined) throw sourcesGone([number], "is no attachment or pieced part that this request writes");
      if (offset + length > size)
        throw refuse(`copy bytes ${offset} to ${offset + length} of a source of ${size} bytes`);
      copiedBytes += length;
    }
    const [size, sent] = [sizeOfValue(value), lengthOf(value.newBytes.recipe)];
    if (size > value.maxSize) {
      const limit = describeBytes(value.maxSize);
      throw new ApiError("TOO_LARGE", `The pieces of ${value.what} make ${size} bytes, over the limit of ${limit}`);
    }
    if (size - copiedBytes !== sent) throw refuse(`take ${size - copiedBytes} new bytes, but ${sent} were sent`);
    sizes.set(value, size);
    return size;
  };
  for (const value of values) visit(value);
  const numbersOf = Map.groupBy(inRequest.keys(), (number) => inRequest[number]);
  return [...sizes.keys()].map((value) => ({ value, sourceNumbers: numbersOf.get(value) ?? [] }));
}

/** The ranges that the values copy from each stored source, in order and without overlaps. */
function rangesCopied(values: PiecedValue[], stored: Map<number, StoredSource>): Map<StoredSource, Range[]> {
  const copied = new Map<StoredSource, Range[]>();
  for (const [number, copies] of Map.groupBy(values.flatMap(copiesOf), ([number]) => number)) {
    const source = stored.get(number);
    if (source) copied.set(source, union(copies.map(([, start, length]) => ({ start, length }))));
  }
  return copied;
}

/**
 * The log from which the most bytes are copied, or else that of the session's head. So the values of a session come
 * together in one log, also after a fork or an import, and when its parts began in logs of their own.
 */
function chooseLog(
  copied: Map<StoredSource, Range[]>,
  headLog: { id: number; backlogged: number } | undefined,
): LogTarget | undefined {
  const logs = [...Map.groupBy(copied, ([source]) => source.log)].map(([id, ofLog]) => ({
    id,
    backlogged: ofLog[0]?.[0].backlogged,
    bytes: lengthOf(ofLog.flatMap(([, ranges]) => ranges)),
  }));
  const log = logs.sort((a, b) => b.bytes - a.bytes)[0] ?? headLog;
  return log && { id: log.id, backlogged: log.backlogged === 1 };
}

/**
 * Reads what is copied from sources in other logs, and adds it to the write as new bytes. Returns the layout of each
 * such source, by its number. Only the copied ranges of a layout mean anything.
 */
async function moveIntoLog(
  context: Context,
  owner: number,
  copied: Map<StoredSource, Range[]>,
  write: LogWrite,
): Promise<Map<number, Recipe>> {
  const elsewhere = [...copied].filter(([source]) => source.log !== write.log.id);
  const numbers = elsewhere.map(([source]) => source.number);
  const slices = elsewhere.flatMap(([{ log, revision }, ranges]) =>
    ranges.map((range) => ({ log, revision, ...range })),
  );
  if (lengthOf(slices) > MAX_MOVED_BYTES) {
    throw sourcesGone(
      numbers,
      `is stored apart from the others, and the limit for copying such sources is ${describeBytes(MAX_MOVED_BYTES)}`,
    );
  }
  const layouts = new Map<number, Recipe>();
  if (elsewhere.length === 0) return layouts;
  const flatRevisions = new Map(elsewhere.map(([source]) => [revisionKey(source), source.flatRevision]));
  const read = await withMemory(context, lengthOf(slices), () =>
    readAll(context, owner, slices, flatRevisions).catch((error) => {
      throw hasCode(error, "NOT_FOUND", "DATA_CORRUPT") ? sourcesGone(numbers, "could not be read") : error;
    }),
  );
  const contents = read.values();
  for (const [source, ranges] of elsewhere) {
    const layout: Recipe = [];
    let done = 0;
    for (const range of ranges) {
      addPiece(layout, false, 0, range.start - done);
      layout.push(...write.addBytes(contents.next().value as Uint8Array, logRecipe(0, range.length)));
      done = endOf(range);
    }
    layouts.set(source.number, layout);
  }
  return layouts;
}

/**
 * The stored part of which a value is an exact copy, so that it can hold the same revision. It is never an attachment,
 * because the same batch may replace that, and mark its revision as dead.
 */
function sameAsSource(value: PiecedValue, stored: Map<number, StoredSource>): StoredSource | undefined {
  const [only, ...others] = opsOf(value);
  if (!Array.isArray(only) || others.length > 0 || value.newBytes.uploads.length > 0) return undefined;
  const source = stored.get(only[0]);
  return source?.lineage && source.size === only[2] && (value.sha256 ?? source.sha256) === source.sha256
    ? source
    : undefined;
}

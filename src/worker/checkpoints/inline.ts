import { isUtf8 } from "node:buffer";
import type { Checkpoint, IncludeQuery, Part } from "../../protocol/checkpoints.js";
import { concatBytes, type DeltaOp } from "../../protocol/delta.js";
import { hasCode } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { type Access, tokenCovers } from "../auth/access.js";
import { type CheckpointRow, liveCheckpoints } from "../model/checkpoints.js";
import {
  ATTACHMENT_JSON,
  ATTACHMENTS_OF,
  parseAttachmentRows,
  parseStoredParts,
  type StoredPart,
  WITH_REVISION,
} from "../model/stored-parts.js";
import { toBase64 } from "../platform/bytes.js";
import { type Context, withMemory } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { JsonText } from "../platform/json.js";
import { isJson, JSON_TYPE } from "../platform/json-scan.js";
import { each, sql } from "../platform/sql.js";
import { readAll, type Slice, wholeRevision } from "../storage/read.js";
import { lengthOf, relate } from "../storage/recipes.js";
import { type FlatRevision, loadFlatRevisions, revisionKey } from "../storage/revisions.js";
import { presentCheckpoint, presentParts } from "./present.js";

/** Content that a response may carry, and the entry of the response that it goes into. */
interface Wanted {
  held: StoredPart;
  into: Part;
  /** Give exact bytes, not the form that reads best. */
  exact: boolean;
  /** The same part of a checkpoint that the caller will hold. */
  base?: { id: string; held: StoredPart };
}

/** Bounds the recipes that one response loads. */
const MAX_RANGES = 4 * LIMITS.partRanges;

/**
 * Presents checkpoints with what `include` asks for. Where the budget runs out it returns fewer, but always the
 * first. Throws `GuardFailed` if one was deleted meanwhile, so that the caller looks again.
 */
export async function presentIncluding(
  context: Context,
  access: Pick<Access, "owner" | "limits">,
  rows: CheckpointRow[],
  query: IncludeQuery,
): Promise<Checkpoint[]> {
  const [deltas, attachments] = [query.include.includes("deltas"), query.include.includes("attachments")];
  const parts = deltas || query.include.includes("parts");
  if (!parts && !attachments) return rows.map(presentCheckpoint);

  const listed = rows.find((row) => row.id === query.have);
  const keyed = rows.filter((row) => row.key !== null).map((row) => row.id);
  const found = await context.db.read({
    have:
      deltas && query.have && !listed ? liveCheckpoints(context, access.owner, sql`c.id = ${query.have}`) : undefined,
    attached:
      attachments && keyed.length > 0
        ? sql<{ id: string; held: string }>`SELECT c.id, ${ATTACHMENT_JSON} AS held
            FROM ${each(keyed)} e CROSS JOIN checkpoints c ON c.id = e.value CROSS JOIN attachments p ON ${ATTACHMENTS_OF} ${WITH_REVISION}
            LIMIT ${LIMITS.attachmentsPerCheckpoint + 1}`
        : undefined,
  });
  // The last checkpoint that the query reached may have more than it got.
  const cutAt = found.attached[LIMITS.attachmentsPerCheckpoint]?.id;
  const complete = cutAt
    ? rows.slice(
        0,
        rows.findIndex((row) => row.id === cutAt),
      )
    : rows;
  const attachedTo = Map.groupBy(found.attached, (row) => row.id);

  let previous = listed ?? found.have.find((row) => tokenCovers(access, row.lineage));
  const items = complete.map((row) => {
    const checkpoint = presentCheckpoint(row);
    const wanted: Wanted[] = [];
    const before = deltas && previous ? { id: previous.id, parts: parseStoredParts(previous.parts) } : undefined;
    for (const [name, held] of parts ? parseStoredParts(row.parts) : []) {
      if (query.part && !query.part.includes(name)) continue;
      const old = before?.parts.get(name);
      const base = before && old?.log === held.log ? { id: before.id, held: old } : undefined;
      wanted.push({ held, into: checkpoint.parts[name] as Part, exact: deltas, base });
    }
    if (attachments) {
      const attached = parseAttachmentRows(attachedTo.get(row.id) ?? []);
      checkpoint.attachments = presentParts(attached);
      for (const [name, held] of attached)
        wanted.push({ held, into: checkpoint.attachments[name] as Part, exact: deltas });
    }
    previous = row;
    return { checkpoint, wanted };
  });
  const filled = await fill(
    context,
    access.owner,
    items.map((item) => item.wanted),
  );
  return items.slice(0, filled).map((item) => item.checkpoint);
}

export async function presentWithContent(
  context: Context,
  owner: number,
  held: Map<string, StoredPart>,
): Promise<Record<string, Part>> {
  const parts = presentParts(held);
  await fill(context, owner, [
    [...held].map(([name, one]) => ({ held: one, into: parts[name] as Part, exact: false })),
  ]);
  return parts;
}

/** Takes groups while they fit the budget whole, and of the first as much as fits, smallest first. */
function within<Item>(groups: Item[][], budget: number, cost: (item: Item) => number): Item[][] {
  const taken: Item[][] = [];
  let left = budget;
  for (const group of groups) {
    // What can never fit is left out wherever it is.
    const possible = group.filter((item) => cost(item) <= budget).sort((a, b) => cost(a) - cost(b));
    const fitting = possible.filter((item) => {
      left -= cost(item);
      return left >= 0;
    });
    if (fitting.length < possible.length && taken.length > 0) break;
    taken.push(fitting);
    if (left < 0) break;
  }
  return taken;
}

/** Puts content into the entries, and returns how many groups it served. */
async function fill(context: Context, owner: number, groups: Wanted[][]): Promise<number> {
  const unchanged = ({ held, base }: Wanted): boolean => base?.held.revision === held.revision;
  const affordable = within(groups, LIMITS.inlineBytes, ({ held, base }) => (base ? 0 : held.size));
  const candidates = within(affordable, MAX_RANGES, (item) =>
    unchanged(item) ? 0 : item.held.ranges + (item.base?.held.ranges ?? 0),
  );
  const refs = candidates
    .flat()
    .flatMap((item) =>
      unchanged(item) || item.held.size === 0 ? [] : [item.held, ...(item.base ? [item.base.held] : [])],
    );
  const layouts = await loadFlatRevisions(context, owner, refs);

  const planned = candidates.map((group) => group.map((item) => ({ ...item, ...planContent(item, layouts) })));
  const served = within(planned, LIMITS.inlineBytes, ({ slices, ops }) => lengthOf(slices) + 16 * (ops?.length ?? 0));
  const slices = served.flat().flatMap((item) => item.slices);
  await withMemory(context, 4 * lengthOf(slices), async () => {
    const pieces = await readAll(context, owner, slices, layouts).catch((error) => {
      throw hasCode(error, "NOT_FOUND") ? new WriteConflict(error) : error;
    });
    for (const { into, exact, base, ops, slices } of served.flat()) {
      const bytes = concatBytes(pieces.splice(0, slices.length));
      if (ops && base) into.delta = { base: base.id, ops };
      Object.assign(into, exact || !isUtf8(bytes) ? { base64: toBase64(bytes) } : readable(bytes, into.contentType));
    }
  });
  return served.length;
}

/** What must be read for a part. Against a base, that is only what their recipes do not share. */
function planContent({ held, base }: Wanted, layouts: Map<string, FlatRevision>): { slices: Slice[]; ops?: DeltaOp[] } {
  if (held.size === 0) return { slices: [] };
  if (base?.held.revision === held.revision) return { slices: [], ops: [[0, held.size]] };
  const [from, to] = [base && layouts.get(revisionKey(base.held)), layouts.get(revisionKey(held))];
  const related = from && to ? relate(from.flat, to.flat) : [];
  const slices: Slice[] = [];
  const ops: DeltaOp[] = [];
  let offset = 0;
  for (const { fromBase, start, length } of related) {
    const last = slices.at(-1);
    if (fromBase) ops.push([start, length]);
    else if (last && typeof ops.at(-1) === "number") {
      last.length += length;
      ops[ops.length - 1] = last.length;
    } else {
      slices.push({ log: held.log, revision: held.revision, start: offset, length });
      ops.push(length);
    }
    offset += length;
  }
  return ops.some(Array.isArray) && ops.length <= LIMITS.deltaOps ? { slices, ops } : { slices: [wholeRevision(held)] };
}

function readable(bytes: Uint8Array, contentType: string): Pick<Part, "json" | "text"> {
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
  return JSON_TYPE.test(contentType) && isJson(bytes) ? { json: new JsonText(text) } : { text };
}

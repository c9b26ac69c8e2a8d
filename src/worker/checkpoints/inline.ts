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
import { type Rows, WriteConflict } from "../platform/database.js";
import { JsonText } from "../platform/json.js";
import { jsonList } from "../platform/json-rows.js";
import { isJson, JSON_TYPE } from "../platform/json-scan.js";
import { type Sql, sql } from "../platform/sql.js";
import { readAll, type Slice, wholeRevision } from "../storage/read.js";
import { lengthOf, relate } from "../storage/recipes.js";
import { type FlatRevision, loadFlatRevisions, revisionKey } from "../storage/revisions.js";
import { presentCheckpoint, presentParts } from "./present.js";

/** Content that a response may carry, and the entry of the response that it goes into. */
interface Wanted {
  stored: StoredPart;
  into: Part;
  /** Give exact bytes, not the form that reads best. */
  exact: boolean;
  /** The same part of a checkpoint that the caller will hold. */
  base?: { id: string; stored: StoredPart };
}

/** Bounds the recipes that one response loads. */
const MAX_RANGES = 4 * LIMITS.partRanges;

type IncludeQueries = {
  have: Sql<CheckpointRow> | undefined;
  attached: Sql<{ id: string; attachment: string }> | undefined;
};

/** What `include` needs besides the checkpoints' own rows. `ids` is a query for their ids, in the column `value`. */
export function includeQueries(
  context: Context,
  owner: number,
  ids: Sql | undefined,
  query: IncludeQuery,
): IncludeQueries {
  const { include, have } = query;
  return {
    have: include.includes("deltas") && have ? liveCheckpoints(context, owner, sql`c.id = ${have}`) : undefined,
    attached:
      include.includes("attachments") && ids
        ? sql`SELECT c.id, ${ATTACHMENT_JSON} AS attachment
            FROM (${ids}) ids CROSS JOIN checkpoints c ON c.id = ids.value
            CROSS JOIN attachments p ON ${ATTACHMENTS_OF} ${WITH_REVISION}
            LIMIT ${LIMITS.attachmentsPerCheckpoint + 1}`
        : undefined,
  };
}

/**
 * Presents checkpoints with the content that `include` asks for. If the budget of a response runs out, it returns fewer
 * checkpoints, but always the first. It throws `WriteConflict` if one was deleted meanwhile, so that the caller reads
 * them again. `alreadyRead` saves a D1 call, if the caller has run `includeQueries` with its own.
 */
export async function presentIncluding(
  context: Context,
  access: Pick<Access, "owner" | "limits">,
  rows: CheckpointRow[],
  query: IncludeQuery,
  alreadyRead?: Rows<IncludeQueries>,
): Promise<Checkpoint[]> {
  const [deltas, attachments] = [query.include.includes("deltas"), query.include.includes("attachments")];
  const parts = deltas || query.include.includes("parts");
  if (!parts && !attachments) return rows.map((row) => presentCheckpoint(context, row));

  const listed = rows.find((row) => row.id === query.have);
  const keyed = rows.filter((row) => row.key !== null).map((row) => row.id);
  const found =
    alreadyRead ??
    (await context.db.read(
      includeQueries(
        context,
        access.owner,
        keyed.length > 0 ? jsonList(keyed) : undefined,
        listed ? { ...query, have: undefined } : query,
      ),
    ));
  // If the query reached its limit, the last checkpoint may have more attachments, so the page ends before it.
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
    const checkpoint = presentCheckpoint(context, row);
    const wanted: Wanted[] = [];
    const before = deltas && previous ? { id: previous.id, parts: parseStoredParts(previous.parts) } : undefined;
    for (const [name, stored] of parts ? parseStoredParts(row.parts) : []) {
      if (query.part && !query.part.includes(name)) continue;
      const old = before?.parts.get(name);
      const base = before && old?.log === stored.log ? { id: before.id, stored: old } : undefined;
      wanted.push({ stored, into: checkpoint.parts[name] as Part, exact: deltas, base });
    }
    if (attachments) {
      const attached = parseAttachmentRows(attachedTo.get(row.id) ?? []);
      checkpoint.attachments = presentParts(attached);
      for (const [name, stored] of attached)
        wanted.push({ stored, into: checkpoint.attachments[name] as Part, exact: deltas });
    }
    previous = row;
    return { checkpoint, wanted };
  });
  const served = await addContent(
    context,
    access.owner,
    items.map((item) => item.wanted),
  );
  return items.slice(0, served).map((item) => item.checkpoint);
}

export async function presentWithContent(
  context: Context,
  owner: number,
  stored: Map<string, StoredPart>,
): Promise<Record<string, Part>> {
  const parts = presentParts(stored);
  await addContent(context, owner, [
    [...stored].map(([name, one]) => ({ stored: one, into: parts[name] as Part, exact: false })),
  ]);
  return parts;
}

/**
 * Takes whole groups for as long as they fit the budget. If even the first does not, it takes as many of that group's
 * items as fit, smallest first.
 */
function takeWithinBudget<Item>(groups: Item[][], budget: number, cost: (item: Item) => number): Item[][] {
  const taken: Item[][] = [];
  let left = budget;
  for (const group of groups) {
    // An item that is larger than the whole budget is left out, and does not end the page.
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

/**
 * Reads the content and puts it into the response. A group is what one checkpoint wants. Returns how many groups were
 * served.
 */
async function addContent(context: Context, owner: number, groups: Wanted[][]): Promise<number> {
  const unchanged = ({ stored, base }: Wanted): boolean => base?.stored.revision === stored.revision;
  const affordable = takeWithinBudget(groups, LIMITS.inlineBytes, ({ stored, base }) => (base ? 0 : stored.size));
  const candidates = takeWithinBudget(affordable, MAX_RANGES, (item) =>
    unchanged(item) ? 0 : item.stored.ranges + (item.base?.stored.ranges ?? 0),
  );
  const refs = candidates
    .flat()
    .flatMap((item) =>
      unchanged(item) || item.stored.size === 0 ? [] : [item.stored, ...(item.base ? [item.base.stored] : [])],
    );
  const flatRevisions = await loadFlatRevisions(context, owner, refs);

  const planned = candidates.map((group) => group.map((item) => ({ ...item, ...planContent(item, flatRevisions) })));
  const served = takeWithinBudget(
    planned,
    LIMITS.inlineBytes,
    ({ slices, ops }) => lengthOf(slices) + 16 * (ops?.length ?? 0),
  );
  const slices = served.flat().flatMap((item) => item.slices);
  await withMemory(context, 4 * lengthOf(slices), async () => {
    const pieces = await readAll(context, owner, slices, flatRevisions).catch((error) => {
      throw hasCode(error, "NOT_FOUND") ? new WriteConflict(error) : error;
    });
    for (const { into, exact, base, ops, slices } of served.flat()) {
      const bytes = concatBytes(pieces.splice(0, slices.length));
      if (ops && base) into.delta = { base: base.id, ops };
      Object.assign(
        into,
        exact || !isUtf8(bytes) ? { base64: toBase64(bytes) } : asJsonOrText(bytes, into.contentType),
      );
    }
  });
  return served.length;
}

/** What must be read for a part. Against a base, that is only what their recipes do not share. */
function planContent(
  { stored, base }: Wanted,
  flatRevisions: Map<string, FlatRevision>,
): { slices: Slice[]; ops?: DeltaOp[] } {
  if (stored.size === 0) return { slices: [] };
  if (base?.stored.revision === stored.revision) return { slices: [], ops: [[0, stored.size]] };
  const [from, to] = [base && flatRevisions.get(revisionKey(base.stored)), flatRevisions.get(revisionKey(stored))];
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
      slices.push({ log: stored.log, revision: stored.revision, start: offset, length });
      ops.push(length);
    }
    offset += length;
  }
  return ops.some(Array.isArray) && ops.length <= LIMITS.deltaOps
    ? { slices, ops }
    : { slices: [wholeRevision(stored)] };
}

function asJsonOrText(bytes: Uint8Array, contentType: string): Pick<Part, "json" | "text"> {
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
  return JSON_TYPE.test(contentType) && isJson(bytes) ? { json: new JsonText(text) } : { text };
}

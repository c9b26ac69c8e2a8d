import type { ExportPieceQuery, ResumableExport } from "../../protocol/archives.js";
import { ApiError, quote } from "../../protocol/errors.js";
import { MIB } from "../../protocol/limits.js";
import { uploadsById } from "../checkpoints/uploads.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { type Context, withMemory } from "../platform/context.js";
import { randomText } from "../platform/ids.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import type { Reservation } from "../platform/memory.js";
import { MINUTE } from "../platform/platform.js";
import { requireRoom } from "../platform/room.js";
import { type Sql, sql } from "../platform/sql.js";
import { PACK_WRITER_BYTES, withPackWriter } from "../storage/pack-writer.js";
import { lengthOf } from "../storage/recipes.js";
import { writeNewLog } from "../storage/write-stream.js";
import { type Archive, encodeFrames, frameContents, WORKING_BYTES, withMemoryWhileSending } from "./export.js";
import { framedLength } from "./export-bytes.js";
import type { FrameContent } from "./export-frames.js";
import { BEGINNING, FrameReader, FrameWriter, type Mark } from "./frames.js";
import { EXPORT_LIFE, EXPORTS_AT_ONCE, type HeldSelection, release } from "./hold.js";
import { readArchive } from "./import-steps.js";
import { IS_SELECTED, type Member, type Selection } from "./selection.js";

/*
 * An export in pieces. Its first request reads all the rows and none of the parts' bytes, and stores a plan as an
 * upload that no caller is told of. A plan is an archive whose frames of bytes hold only the JSON of their slices. Each
 * later request turns one stretch of the plan into a piece of the archive. Neither the plan nor a revision ever changes,
 * so a piece comes out the same each time, whatever has been saved or packed since.
 */

/** A piece ends once it has this much work, in bytes of parts. That is about a second of CPU. */
const PIECE_WORK = 64 * MIB;
const RECORD_WORK = 8;
/** A read makes at least two queries, and each of its slices may need a GET. */
const READ_WORK = MIB / 2;
const SLICE_WORK = 16_384;
const PLANNING_QUERIES = 900;
/** After the last piece has been sent, it can be asked for again for this long. */
const LIFE_AFTER_LAST_PIECE = 2 * MINUTE;

interface Piece {
  /** Where its stretch of the plan starts, and how long that is. */
  from: Mark;
  planLength: number;
  length: number;
  /** The checksum of the archive's frame before it. Null until the piece before it has been made. */
  after: string | null;
}

/** Stored in `exports.job`. */
interface Job extends Pick<Selection, "at" | "checkpoints"> {
  subject: string;
  members: Pick<Member, "id" | "first" | "last" | "sequences">[];
  upload: string;
  pieces: Piece[];
}

/** Names what is exported, so that the request for a piece is authorised by its path. */
function subjectOf({ members, only }: Selection): string {
  return `${members[0]?.id}/${only?.id ?? ""}`;
}

/** Yields the plan's frames, and adds the pieces that they fall into to `pieces`. */
async function* planFrames(
  context: Context,
  selection: Selection,
  pieces: Piece[],
  reservation: Reservation,
): Archive["chunks"] {
  const writer = new FrameWriter();
  let piece: Piece = { from: BEGINNING, planLength: 0, length: 0, after: "" };
  let work = 0;
  pieces.push(piece);
  const add = (content: FrameContent): Uint8Array => {
    const isBytes = content.kind === "bytes";
    const frame = writer.frame(
      content.kind,
      isBytes ? Buffer.from(JSON.stringify(content.slices)) : content.body,
      true,
    );
    piece.planLength += frame.length;
    piece.length += isBytes ? framedLength(content.slices) : frame.length;
    work += isBytes
      ? READ_WORK + SLICE_WORK * content.slices.length + lengthOf(content.slices)
      : RECORD_WORK * content.body.length;
    return frame;
  };
  for await (const content of frameContents(context, selection)) {
    if (context.db.calls > PLANNING_QUERIES) {
      throw new ApiError("TOO_LARGE", "Planning the export would pass the limit of 1000 queries in one request", {
        hint: "Export its sub-sessions or its checkpoints one by one.",
      });
    }
    reservation.renew();
    if (work >= PIECE_WORK) {
      const from = { offset: piece.from.offset + piece.planLength, checksum: writer.last };
      piece = { from, planLength: 0, length: 0, after: null };
      pieces.push(piece);
      work = 0;
    }
    yield add(content);
  }
  yield add({ kind: "end", body: new Uint8Array() });
}

/** Stores the plan of an export. That passes any quota, so that an owner who is full can still take its data out. */
export async function startExport(context: Context, held: HeldSelection): Promise<ResumableExport> {
  const { id, selection } = held;
  const { owner, at, checkpoints } = selection;
  try {
    requireRoom(context);
    if (id === undefined) {
      throw new ApiError(
        "UNAVAILABLE",
        `The export could not be started: an owner may have ${EXPORTS_AT_ONCE} under way, and none while it is being moved`,
        {
          hint: "Try again.",
        },
      );
    }
    const members = selection.members.map(({ id, first, last, sequences }) => ({ id, first, last, sequences }));
    const subject = subjectOf(selection);
    const job: Job = { at, checkpoints, subject, members, upload: `up_${randomText(context, 20)}`, pieces: [] };
    await withMemory(context, WORKING_BYTES + PACK_WRITER_BYTES, (reservation) =>
      withPackWriter(context, owner, async (packs) => {
        const plan = planFrames(context, selection, job.pieces, reservation);
        const { log, statements } = await writeNewLog(context, owner, packs, plan);
        const expiresAt = context.now() + EXPORT_LIFE;
        await context.db.write([
          ...statements,
          sql`INSERT INTO uploads (id, owner, limits, log, expires_at) VALUES (${job.upload}, ${owner}, '[]', ${log}, ${expiresAt})`,
          sql`UPDATE owners SET stored_bytes = stored_bytes + ${packs.size} WHERE id = ${owner}`,
          sql`UPDATE exports SET job = ${JSON.stringify(job)}, expires_at = ${expiresAt} WHERE id = ${id}`,
        ]);
      }),
    );
    return { id, size: lengthOf(job.pieces), pieces: job.pieces.map(({ length }) => length) };
  } catch (error) {
    await release(context, held);
    throw error;
  }
}

function keepFor(context: Context, id: string, { upload }: Job, life: number): Sql[] {
  const now = context.now();
  return [
    sql`UPDATE exports SET expires_at = ${now + life} WHERE id = ${id} AND expires_at > ${now}`,
    sql`UPDATE uploads SET expires_at = ${now + life} WHERE id = ${upload} AND expires_at > ${now}`,
  ];
}

/** True if none of the export's sessions and checkpoints has been deleted. */
function isWhole({ members, at, checkpoints }: Job): Sql<{ whole: number }> {
  return sql`SELECT ${checkpoints} = (
      SELECT count(*) FROM (${jsonRows(["id", "first", "last", "sequences"], members)}) member
      CROSS JOIN checkpoints c INDEXED BY checkpoints_by_session
        ON c.session = member.id AND c.sequence BETWEEN member.first AND member.last
      ${WITH_POLICY} WHERE ${IS_SELECTED} AND ${isLive(at)}
    ) AND ${members.length} = (
      SELECT count(*) FROM sessions WHERE id IN (${jsonList(members.map(({ id }) => id))}) AND +state = 'live'
    ) AS whole`;
}

/** One piece of an export, from `offset` on. `selection` is what the request's path names today. */
export async function exportPiece(
  context: Context,
  selection: Selection,
  { id, piece: index, offset }: ExportPieceQuery,
): Promise<Archive> {
  const { owner } = selection;
  const gone = (why: string): ApiError =>
    new ApiError("NOT_FOUND", `The export ${quote(id)} cannot go on: ${why}`, { hint: "Export again." });
  const row = await context.db.first(sql<{ job: string | null }>`
    SELECT job FROM exports WHERE id = ${id} AND owner = ${owner} AND expires_at > ${context.now()}`);
  const job: Job | null = JSON.parse(row?.job ?? "null");
  if (job?.subject !== subjectOf(selection)) throw gone("it is unknown or has expired");
  const piece = job.pieces[index];
  if (!piece || offset >= piece.length)
    throw new ApiError("BAD_REQUEST", `The export has no byte ${offset} in a piece ${index}`);
  if (piece.after === null)
    throw new ApiError("BAD_REQUEST", `Get piece ${index - 1} to its end before piece ${index}`);
  const { uploads, checked } = await context.db.writeRepeatable(keepFor(context, id, job, EXPORT_LIFE), {
    uploads: uploadsById(context, owner, [job.upload]),
    checked: isWhole(job),
  });
  if (uploads.length === 0) throw gone("it is unknown or has expired");
  if (!checked[0]?.whole) throw gone("something was deleted while it was being exported");

  const writer = new FrameWriter(piece.after);
  const ending = (): Sql[] =>
    index + 1 === job.pieces.length
      ? keepFor(context, id, job, LIFE_AFTER_LAST_PIECE)
      : [
          ...keepFor(context, id, job, EXPORT_LIFE),
          sql`UPDATE exports SET job = json_set(job, ${`$.pieces[${index + 1}].after`}, ${writer.last}) WHERE id = ${id}`,
        ];
  async function* chunks({ from, planLength, length }: Piece): Archive["chunks"] {
    const plan = readPlan(readArchive(context, owner, uploads, from.offset, planLength), from, planLength);
    let made = 0;
    for await (const frame of encodeFrames(context, owner, plan, writer, false)) {
      const skipped = Math.max(0, offset - made);
      made += frame.length;
      // The client asks for the next piece as soon as it has this frame, so the checksum is stored first.
      if (made === length) await context.db.writeRepeatable(ending());
      if (skipped < frame.length) yield frame.subarray(skipped);
    }
  }
  return { length: piece.length - offset, chunks: withMemoryWhileSending(context, WORKING_BYTES, chunks(piece)) };
}

async function* readPlan(chunks: Archive["chunks"], from: Mark, length: number): AsyncGenerator<FrameContent, void> {
  const reader = new FrameReader(chunks, from);
  try {
    for (let at = from.offset; at < from.offset + length; ) {
      const { kind, body, after } = await reader.next();
      at = after.offset;
      yield kind === "bytes" ? { kind, slices: JSON.parse(body.toString()) } : { kind, body };
    }
  } finally {
    await chunks.return();
  }
}

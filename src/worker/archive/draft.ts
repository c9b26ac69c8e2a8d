import { ApiError } from "../../protocol/errors.js";
import { MIB } from "../../protocol/limits.js";
import { decodeFields } from "../model/fields.js";
import type { Context } from "../platform/context.js";
import { JsonText, stringify } from "../platform/json.js";
import { isoTime } from "../platform/platform.js";
import { LogCopier } from "../storage/export-logs.js";
import { MAX_WEIGHT } from "../storage/import-logs.js";
import { encodeRecipe } from "../storage/recipes.js";
import { requireWithin } from "./faults.js";
import type { FrameKind } from "./frames.js";
import {
  type AttachmentRecord,
  type CheckpointRecord,
  FRAME_PARTS,
  FRAME_RECORDS,
  LOG_NUMBER_BYTES,
  type Manifest,
  type RevisionRecord,
  type Written,
} from "./records.js";
import {
  attachmentPages,
  checkpointPages,
  countLive,
  type ExportedRow,
  type Holder,
  sessionPages,
} from "./selected-rows.js";
import type { Selection } from "./selection.js";

/** A frame of records is closed when it would pass this. */
const RECORD_BYTES = MIB;

/** A frame that is yet to be compressed and checksummed. */
export interface Draft {
  kind: FrameKind;
  pieces: Uint8Array[];
}

export function overtaken(cause?: unknown): ApiError {
  return new ApiError(
    "UNAVAILABLE",
    "Something was deleted or replaced while it was being exported",
    { hint: "Try again." },
    cause,
  );
}

/** Gives the frames of an archive that holds exactly the selected checkpoints, but for its last. If it cannot, it throws. */
export class Drafter {
  private readonly context: Context;
  private readonly selection: Selection;
  private readonly copier: LogCopier;
  /** The records of the frame that is being filled. */
  private open: { kind: FrameKind; lines: Uint8Array[]; size: number; weight: number } | undefined;

  /** In a `rehearsal`, no pack is read, and zeros stand for the bytes. */
  constructor(context: Context, selection: Selection, { rehearsal }: { rehearsal: boolean }) {
    this.context = context;
    this.selection = selection;
    this.copier = new LogCopier(context, selection.owner, { rehearsal });
  }

  async *frames(): AsyncGenerator<Draft, void> {
    const { context, selection } = this;
    const { name, members, checkpoints } = selection;
    yield* this.record("manifest", { session: name, sessions: members.length, checkpoints } satisfies Manifest);
    for await (const page of sessionPages(context, selection))
      for (const record of page) yield* this.record("sessions", record);
    // Attachments go first: one that is lost with its checkpoint meanwhile then shows in the count of checkpoints.
    yield* this.attachments();
    const count = yield* this.checkpoints();
    if (count !== checkpoints || (await countLive(context, selection)) !== members.length) throw overtaken();
    yield* this.close();
  }

  private async *attachments(): AsyncGenerator<Draft, void> {
    let count = 0;
    for await (const rows of attachmentPages(this.context, this.selection)) {
      count += rows.length;
      requireWithin("attachments", count);
      const holders = rows.map((row) => JSON.parse(row.holder) as Holder);
      yield* this.contents(holders);
      for (const [index, { number: session, namespace, key, name }] of rows.entries()) {
        const holder = holders[index] as Holder;
        const record = {
          session,
          namespace,
          key,
          name,
          ...this.copier.copyOf(holder),
          contentType: holder.contentType,
        };
        yield* this.record("attachments", record satisfies Written<typeof AttachmentRecord>);
      }
    }
  }

  private async *checkpoints(): AsyncGenerator<Draft, number> {
    const heads = this.selection.members.map((member) => new Set(JSON.parse(member.heads) as number[]));
    let count = 0;
    let previous: ExportedRow | undefined;
    for await (const rows of checkpointPages(this.context, this.selection)) {
      count += rows.length;
      const holders = rows.map((row) => JSON.parse(row.parts) as Holder[]);
      yield* this.contents(holders.flat());
      for (const [index, row] of rows.entries()) {
        const parts = holders[index] as Holder[];
        const inherits = row.vars === (previous?.number === row.number ? previous.vars : "{}");
        const record: Written<typeof CheckpointRecord> = {
          ...this.describe(row, parts),
          head: heads[row.number]?.has(row.sequence) ?? false,
          vars: inherits ? undefined : new JsonText(row.vars),
        };
        yield* this.record("checkpoints", record, parts.length / FRAME_PARTS);
        previous = row;
      }
    }
    return count;
  }

  private describe(row: ExportedRow, parts: Holder[]): Omit<Written<typeof CheckpointRecord>, "head"> {
    const { id, sequence, namespace, key, parent, parent_sequence } = row;
    return {
      session: row.number,
      sequence,
      id,
      namespace,
      key,
      parent: parent && parent_sequence && !this.selection.only ? { id: parent, sequence: parent_sequence } : null,
      ...decodeFields(row),
      pinned: row.pinned === 1,
      ttlSeconds: row.ttl_seconds,
      restoreCount: row.restore_count,
      createdBy: row.created_by,
      createdAt: isoTime(row.created_at),
      updatedAt: isoTime(row.updated_at),
      parts: Object.fromEntries(
        parts.map((part) => [
          part.name,
          { ...this.copier.copyOf(part), contentType: part.contentType, version: part.version ?? undefined },
        ]),
      ),
    };
  }

  /** The bytes and revisions that the archive does not have yet. */
  private async *contents(holders: Holder[]): AsyncGenerator<Draft, void> {
    for await (const copied of this.copier.copy(holders)) {
      for (const what of ["logs", "revisions", "bytes"] as const) requireWithin(what, this.copier.counts[what]);
      if ("bytes" in copied) {
        const number = Buffer.alloc(LOG_NUMBER_BYTES);
        number.writeUInt32BE(copied.log);
        yield* this.close();
        yield { kind: "bytes", pieces: [number, copied.bytes] };
      } else {
        const record = { ...copied.revision, recipe: new JsonText(encodeRecipe(copied.revision.recipe)) };
        yield* this.record("revisions", record satisfies Written<typeof RevisionRecord>, copied.weight / MAX_WEIGHT);
      }
    }
  }

  /** `weight` is the share of a frame that the record takes, by a limit that only its kind has. */
  private *record(kind: FrameKind, record: object, weight = 0): Generator<Draft, void> {
    const line = Buffer.from(`${stringify(record)}\n`);
    const { open } = this;
    const fits =
      open?.kind === kind &&
      open.lines.length < FRAME_RECORDS &&
      open.size + line.length <= RECORD_BYTES &&
      open.weight + weight < 1;
    if (!fits) yield* this.close();
    this.open ??= { kind, lines: [], size: 0, weight: 0 };
    this.open.lines.push(line);
    this.open.size += line.length;
    this.open.weight += weight;
  }

  private *close(): Generator<Draft, void> {
    if (this.open) yield { kind: this.open.kind, pieces: this.open.lines };
    this.open = undefined;
  }
}

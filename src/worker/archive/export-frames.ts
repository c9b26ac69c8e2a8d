import { ApiError } from "../../protocol/errors.js";
import { MIB } from "../../protocol/limits.js";
import { presentRole } from "../checkpoints/present.js";
import { decryptText } from "../model/encrypted-text.js";
import { decodeFields } from "../model/fields.js";
import { PINNED } from "../model/roles.js";
import type { Context } from "../platform/context.js";
import { JsonText, stringify } from "../platform/json.js";
import { isoTime } from "../platform/platform.js";
import { type CopiedSlice, LogCopier } from "../storage/export-logs.js";
import { MAX_WEIGHT } from "../storage/import-logs.js";
import { encodeRecipe } from "../storage/recipes.js";
import { requireWithin } from "./errors.js";
import type { FrameKind } from "./frames.js";
import {
  type AttachmentRecord,
  type CheckpointRecord,
  FRAME_PARTS,
  FRAME_RECORDS,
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

/** A frame of records before it is compressed and checksummed, or the slices that some frames of bytes will hold. */
export type FrameContent =
  { kind: Exclude<FrameKind, "bytes">; body: Uint8Array } | { kind: "bytes"; slices: CopiedSlice[] };

type RecordKind = Exclude<FrameContent["kind"], "bytes">;

export function changedDuringExport(cause?: unknown): ApiError {
  return new ApiError(
    "UNAVAILABLE",
    "Something was deleted or replaced while it was being exported",
    { hint: "Try again." },
    cause,
  );
}

/**
 * Reads a selection from the database, and yields the content of each frame of its archive, except the closing "end"
 * frame. It reads no block. If the selected checkpoints change so that the archive would not hold exactly them, it throws.
 */
export class FrameSource {
  private readonly context: Context;
  private readonly selection: Selection;
  private readonly copier: LogCopier;
  /** The records of the frame that is being filled. */
  private filling: { kind: RecordKind; lines: Uint8Array[]; size: number; weight: number } | undefined;

  constructor(context: Context, selection: Selection) {
    this.context = context;
    this.selection = selection;
    this.copier = new LogCopier(context, selection.owner);
  }

  async *frames(): AsyncGenerator<FrameContent, void> {
    const { context, selection } = this;
    const { name, members, checkpoints } = selection;
    yield* this.addRecord("manifest", { session: name, sessions: members.length, checkpoints } satisfies Manifest);
    for await (const page of sessionPages(context, selection))
      for (const record of page) yield* this.addRecord("sessions", record);
    // Attachments are read before checkpoints. If a checkpoint is deleted meanwhile and takes its attachments with it,
    // the count of checkpoints below then comes out short, so the loss is noticed.
    yield* this.attachments();
    const count = yield* this.checkpoints();
    if (count !== checkpoints || (await countLive(context, selection)) !== members.length) throw changedDuringExport();
    yield* this.closeFrame();
  }

  private async *attachments(): AsyncGenerator<FrameContent, void> {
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
        yield* this.addRecord("attachments", record satisfies Written<typeof AttachmentRecord>);
      }
    }
  }

  private async *checkpoints(): AsyncGenerator<FrameContent, number> {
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
          vars: inherits ? undefined : new JsonText(decryptText(this.context, this.selection.owner, row.vars)),
        };
        yield* this.addRecord("checkpoints", record, parts.length / FRAME_PARTS);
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
      ...decodeFields(this.context, { ...row, owner: this.selection.owner }),
      ...presentRole(id === this.selection.only?.left ? { ...row, replay_of: id } : row),
      pinned: row.pinned === PINNED,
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

  /** Yields the bytes and revisions that these parts or attachments need, unless an earlier frame has them. */
  private async *contents(holders: Holder[]): AsyncGenerator<FrameContent, void> {
    for await (const copied of this.copier.copy(holders)) {
      for (const what of ["logs", "revisions", "bytes"] as const) requireWithin(what, this.copier.counts[what]);
      if ("slices" in copied) {
        yield* this.closeFrame();
        yield { kind: "bytes", slices: copied.slices };
      } else {
        const record = { ...copied.revision, recipe: new JsonText(encodeRecipe(copied.revision.recipe)) };
        yield* this.addRecord("revisions", record satisfies Written<typeof RevisionRecord>, copied.weight / MAX_WEIGHT);
      }
    }
  }

  /**
   * Adds a record to the frame that is being filled, after yielding that frame if the record does not fit. Some kinds
   * have a limit besides count and size, such as the number of parts. `weight` is the fraction of it that this record
   * uses.
   */
  private *addRecord(kind: RecordKind, record: object, weight = 0): Generator<FrameContent, void> {
    const line = Buffer.from(`${stringify(record)}\n`);
    const { filling } = this;
    const fits =
      filling?.kind === kind &&
      filling.lines.length < FRAME_RECORDS &&
      filling.size + line.length <= RECORD_BYTES &&
      filling.weight + weight < 1;
    if (!fits) yield* this.closeFrame();
    this.filling ??= { kind, lines: [], size: 0, weight: 0 };
    this.filling.lines.push(line);
    this.filling.size += line.length;
    this.filling.weight += weight;
  }

  private *closeFrame(): Generator<FrameContent, void> {
    if (this.filling) yield { kind: this.filling.kind, body: Buffer.concat(this.filling.lines) };
    this.filling = undefined;
  }
}

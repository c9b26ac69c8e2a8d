import { deltaFault, deltaSize } from "../../protocol/delta.js";
import { ApiError, quote } from "../../protocol/errors.js";
import { describeBytes, LIMITS } from "../../protocol/limits.js";
import { DEFAULT_CONTENT_TYPES, formsOf, type PartInput } from "../../protocol/save.js";
import { type Access, tokenCovers } from "../auth/access.js";
import type { OpenSession } from "../auth/open-session.js";
import { parseStoredParts, type StoredPart } from "../model/stored-parts.js";
import type { Context } from "../platform/context.js";
import type { RevisionDraft } from "../storage/insert-revisions.js";
import { logTargetFor } from "../storage/log-targets.js";
import { type LogWrite, LogWrites, type PlannedRevision } from "../storage/log-writes.js";
import { countRanges, makeRoomToAppend } from "../storage/range-limit.js";
import { lengthOf, logRecipe, type Recipe, RecipeIndex, recipeOfDelta, sizeOf } from "../storage/recipes.js";
import { type Comparison, compareWithBases } from "./find-deltas.js";
import { type NewBytes, newBytesInline, newBytesInUploads, newBytesOf } from "./new-bytes.js";
import { type AttachmentsPlan, planAttachments } from "./plan-attachments.js";
import { type PiecedValue, type PiecesPlan, planPieces } from "./plan-pieces.js";
import { type BaseRow, type Lookup, logLabel, type Save } from "./save-lookup.js";
import { visibleUpload } from "./uploads.js";

/** What a save does to the parts and the attachments that it names. */
export interface PartsPlan {
  parts: { name: string; contentType: string; version: string | null; revision: PlannedRevision }[];
  writes: LogWrite[];
  attachments: AttachmentsPlan;
  pieces: PiecesPlan;
  /** The checkpoints whose parts the save builds on. The batch checks that each is still live. */
  baseCheckpoints: { id: string; session: number }[];
  /** The bases of appends that give no offset. Each is added to whichever checkpoint is the head at commit. */
  appendsAtCommit: StoredPart[];
  /** True if the plan holds only for the parent that was looked up. */
  needsSameParent: boolean;
  /** The ids of the uploads whose blocks move into a part's log. */
  movedUploads: string[];
  /** The ids of the uploads that are not kept, because their bytes were read, or the base has them already. */
  discardedUploads: string[];
}

/**
 * Decides, for each part that a save names, what is stored and what is shared. It changes nothing that a reader can
 * see, though it may flatten or gather a base that lies in very many ranges.
 */
export async function planParts(
  context: Context,
  access: Access,
  save: Save,
  session: OpenSession,
  rows: Lookup,
): Promise<PartsPlan> {
  return new PartsPlanner(context, access, save, session, rows).run();
}

class PartsPlanner {
  private readonly writes: LogWrites;
  private readonly plan: Omit<PartsPlan, "writes" | "attachments" | "pieces"> = {
    parts: [],
    baseCheckpoints: [],
    appendsAtCommit: [],
    needsSameParent: false,
    movedUploads: [],
    discardedUploads: [],
  };
  private readonly context: Context;
  private readonly access: Access;
  private readonly save: Save;
  private readonly session: OpenSession;
  private readonly rows: Lookup;
  private readonly inherited: Map<string, StoredPart>;
  /** The parts that cannot be saved as they were sent, each with the reason. The client must send them whole. */
  private readonly refused = new Map<string, string>();

  constructor(context: Context, access: Access, save: Save, session: OpenSession, rows: Lookup) {
    this.context = context;
    this.access = access;
    this.save = save;
    this.session = session;
    this.rows = rows;
    this.writes = new LogWrites(session.id);
    this.inherited = parseStoredParts(rows.parent[0]?.parts ?? "[]");
  }

  async run(): Promise<PartsPlan> {
    const sentWhole: [string, PartInput, Comparison][] = [];
    const pieced: [string, PartInput, NewBytes][] = [];
    for (const [name, input] of Object.entries(this.save.request.parts ?? {})) {
      if (!input) continue;
      const content =
        this.save.contents.get(name) ?? input.uploads?.map((id) => visibleUpload(this.access, id, this.rows.uploads));
      if (!content) this.reuseVersion(name, input);
      else if (input.pieces) pieced.push([name, input, newBytesOf(content)]);
      else if (input.delta) await this.addDelta(name, input, input.delta, content);
      else if (input.append && this.appendsToPart(name, input)) await this.addAppend(name, input, content);
      else {
        const base = this.inherited.get(name);
        const size = Array.isArray(content) ? sizeOf(content) : content.length;
        requireSize(name, size);
        sentWhole.push([name, input, { base: base?.damaged ? undefined : base, content, size }]);
      }
    }
    const keptFrom = this.refuseDamagedKept();
    if (this.refused.size > 0) {
      const [name = "", why] = [...this.refused][0] ?? [];
      throw new ApiError("BASE_GONE", `The part ${quote(name)} ${why}`, {
        hint: "Send the whole part.",
        details: { parts: [...this.refused.keys()], keptFrom },
      });
    }
    await compareWithBases(
      this.context,
      this.access.owner,
      sentWhole.map(([, , comparison]) => comparison),
    );
    for (const [name, input, comparison] of sentWhole) await this.addWhole(name, input, comparison);
    const { context, session, save, rows } = this;
    const attachments = planAttachments(context, session.id, save.request.namespace ?? "", save.attachments, rows);
    const pieces = await this.addPieced(pieced, attachments.values);
    return { ...this.plan, writes: this.writes.all(), attachments, pieces };
  }

  /** Plans the parts that are given as pieces, together with the attachments, since each may copy from the others. */
  private async addPieced(parts: [string, PartInput, NewBytes][], attachments: PiecedValue[]): Promise<PiecesPlan> {
    const values = parts.map(
      ([name, { pieces, sha256 }, newBytes]): PiecedValue => ({
        address: { part: name },
        what: `the part ${quote(name)}`,
        pieces,
        newBytes,
        sha256,
        maxSize: LIMITS.partBytes,
      }),
    );
    const { context, access, session, save, rows, writes } = this;
    const plan = await planPieces(context, access, session.id, save.request, [...attachments, ...values], rows, writes);
    for (const [index, [name, input, newBytes]] of parts.entries()) {
      this.plan.movedUploads.push(...newBytes.uploads);
      this.plan.parts.push({
        name,
        contentType: input.contentType ?? DEFAULT_CONTENT_TYPES[formsOf(input)[0] ?? "base64"],
        version: input.version ?? null,
        revision: plan.revisions.get(values[index] as PiecedValue) as PlannedRevision,
      });
    }
    return plan;
  }

  /**
   * Refuses to keep a part of the parent whose log is damaged, because a 201 says that every part can be read. A fork
   * is let through, since it has read such parts. Returns the parent's id if it refused any.
   */
  private refuseDamagedKept(): string | undefined {
    const { request, forkOf } = this.save;
    if (request.replace || forkOf) return undefined;
    const kept = [...this.inherited.values()].filter(
      ({ name, damaged }) => damaged && !Object.hasOwn(request.parts ?? {}, name),
    );
    for (const { name } of kept)
      this.refused.set(name, "may be damaged in the parent, so it cannot be kept: send it, or drop it with null");
    return kept.length > 0 ? this.rows.parent[0]?.id : undefined;
  }

  /**
   * Finds a part to build on among `rows`, and notes its checkpoint for the batch to check. If there is none that the
   * token may read and that is undamaged, the part is refused with the reason `missing`.
   */
  private baseIn(rows: BaseRow[], name: string, missing: string): StoredPart | undefined {
    for (const row of rows) {
      const stored = JSON.parse(row.part) as StoredPart;
      if (stored.name !== name || !tokenCovers(this.access, row.lineage)) continue;
      if (stored.damaged) break;
      this.plan.baseCheckpoints.push(row);
      return stored;
    }
    this.refused.set(name, missing);
    return undefined;
  }

  private reuseVersion(name: string, { version = "" }: PartInput): void {
    const stored = this.baseIn(
      this.rows.versions,
      name,
      `has no version ${quote(version)} in a live, undamaged checkpoint of this session`,
    );
    if (stored) this.plan.parts.push({ name, contentType: stored.contentType, version, revision: stored });
  }

  private async addDelta(
    name: string,
    input: PartInput,
    { base: id, ops }: NonNullable<PartInput["delta"]>,
    content: Comparison["content"],
  ): Promise<void> {
    const base = this.baseIn(this.rows.bases, name, `has no live, undamaged base in checkpoint ${quote(id)}`);
    if (!base) return;
    const newBytes = newBytesOf(content);
    const fault = deltaFault(ops, base.size, lengthOf(newBytes.recipe));
    if (fault) throw new ApiError("BAD_REQUEST", `The delta of the part ${quote(name)} ${fault}`);
    requireSize(name, deltaSize(ops));
    const recipe = recipeOfDelta(ops, newBytes.recipe);
    const ranges = await countRanges(this.context, this.access.owner, base, recipe);
    if (ranges !== undefined && ranges > LIMITS.partRanges)
      this.refused.set(name, `would be in more than the limit of ${LIMITS.partRanges} pieces`);
    else this.add(name, input, base, newBytes, { recipe, ranges, sha256: input.sha256 ?? null, hashed: false });
  }

  /**
   * True if the append continues the parent's part, and false if it starts the part. It may start one only with offset
   * 0, or in a session that has never had a checkpoint. Otherwise a history whose parent has expired would lose its
   * beginning without any error.
   */
  private appendsToPart(name: string, { offset }: PartInput): boolean {
    const size = this.inherited.get(name)?.size;
    const mayStart = offset === 0 || (offset === undefined && !this.session.found?.last_sequence && !this.save.forkOf);
    if (size === undefined ? mayStart : offset === undefined || offset === size) {
      this.plan.needsSameParent ||= size === undefined;
      return size !== undefined;
    }
    const found = size === undefined ? "the parent has no such part" : `it is ${size} bytes long`;
    throw new ApiError(
      "OFFSET_MISMATCH",
      `Cannot append to the part ${quote(name)}${offset === undefined ? "" : ` at offset ${offset}`}: ${found}`,
      {
        hint:
          size === undefined
            ? "Send the whole part, or offset: 0 to start it."
            : "Read what it has beyond your offset, and append again.",
        details: { part: name, size: size ?? 0 },
      },
    );
  }

  private async addAppend(name: string, input: PartInput, content: Comparison["content"]): Promise<void> {
    const base = this.inherited.get(name) as StoredPart;
    if (base.damaged) return void this.refused.set(name, "is damaged in the parent");
    const newBytes = newBytesOf(content);
    requireSize(name, base.size + lengthOf(newBytes.recipe));
    await makeRoomToAppend(this.context, this.access.owner, base);
    const { parent, parentKey } = this.save.request;
    const baseFoundAtCommit =
      input.offset === undefined &&
      !input.sha256 &&
      parent === undefined &&
      parentKey === undefined &&
      !this.save.forkOf;
    if (baseFoundAtCommit) this.plan.appendsAtCommit.push(base);
    else this.plan.needsSameParent = true;
    const recipe = baseFoundAtCommit ? newBytes.recipe : [...copyOf(base), ...newBytes.recipe];
    this.add(name, input, base, newBytes, {
      recipe,
      appendsTo: baseFoundAtCommit ? name : undefined,
      sha256: input.sha256 ?? null,
      hashed: false,
    });
  }

  private async addWhole(
    name: string,
    input: PartInput,
    { base, content, size, sha256, grew, delta }: Comparison,
  ): Promise<void> {
    if (input.sha256 && sha256 && input.sha256 !== sha256) {
      throw new ApiError(
        "BAD_REQUEST",
        `The part ${quote(name)} has the SHA-256 ${sha256}, not the sha256 that was given`,
      );
    }
    const hash = { sha256: sha256 ?? input.sha256 ?? null, hashed: sha256 !== undefined };
    const typed = { ...input, contentType: input.contentType ?? DEFAULT_CONTENT_TYPES[formsOf(input)[0] ?? "base64"] };
    if (input.uploads && !Array.isArray(content)) this.plan.discardedUploads.push(...input.uploads);
    // A part that grew is its base and then the rest. Any other shares bytes only if its delta copies some. `content`
    // is an array for uploads that were not read: those move to the log whole, and the recipe names only what is new.
    if (base && (grew || delta?.ops.some(Array.isArray))) {
      const skip = grew ? base.size : 0;
      const newBytes = Array.isArray(content)
        ? newBytesInUploads(content, true)
        : newBytesInline(delta?.bytes ?? content.subarray(skip));
      const rest = Array.isArray(content) ? new RecipeIndex(newBytes.recipe).slice(skip, size - skip) : newBytes.recipe;
      const recipe = delta ? recipeOfDelta(delta.ops, newBytes.recipe) : [...copyOf(base), ...rest];
      const ranges = await countRanges(this.context, this.access.owner, base, recipe);
      if ((ranges ?? 0) <= LIMITS.partRanges) {
        this.plan.baseCheckpoints.push(...this.rows.parent);
        return this.add(name, typed, base, newBytes, { recipe, ranges, ...hash });
      }
    }
    const newBytes = newBytesOf(content);
    this.add(name, typed, undefined, newBytes, { recipe: newBytes.recipe, ...hash });
  }

  /** Adds a part to the plan. If its recipe is only a copy of the base, it shares the base's revision instead. */
  private add(
    name: string,
    input: PartInput,
    base: StoredPart | undefined,
    newBytes: NewBytes,
    draft: Omit<RevisionDraft, "base">,
  ): void {
    const part = {
      name,
      contentType: input.contentType ?? base?.contentType ?? DEFAULT_CONTENT_TYPES.base64,
      version: input.version ?? null,
    };
    if (base && draft.appendsTo === undefined && isCopyOf(base, draft.recipe) && hasSameHash(base, draft)) {
      this.plan.discardedUploads.push(...newBytes.uploads);
      this.plan.parts.push({ ...part, revision: base });
      return;
    }
    const write = this.writes.to(
      base
        ? { id: base.log, backlogged: base.backlogged === 1 }
        : logTargetFor(this.context, logLabel(this.session.id, name), this.rows.logs),
    );
    this.plan.movedUploads.push(...newBytes.uploads);
    const recipe = write.addBytes(newBytes.forLog, draft.recipe);
    this.plan.parts.push({ ...part, revision: write.addRevision({ ...draft, recipe, base: base?.revision ?? null }) });
  }
}

function copyOf({ size }: StoredPart): Recipe {
  return logRecipe(0, size).map((piece) => ({ ...piece, fromBase: true }));
}

function isCopyOf(base: StoredPart, recipe: Recipe): boolean {
  return lengthOf(recipe) === base.size && recipe.every((piece) => piece.fromBase && piece.length === base.size);
}

/** True unless the draft has a hash that the base lacks, or a computed one where the base's is only claimed. */
function hasSameHash(base: StoredPart, { sha256, hashed }: Omit<RevisionDraft, "base">): boolean {
  return sha256 === null || (sha256 === base.sha256 && base.hashed >= Number(hashed));
}

function requireSize(name: string, size: number): void {
  if (size <= LIMITS.partBytes) return;
  throw new ApiError(
    "TOO_LARGE",
    `The part ${quote(name)} would be ${size} bytes, over the limit of ${describeBytes(LIMITS.partBytes)}`,
  );
}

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
import { countRanges, makeRoomToAppend } from "../storage/range-limit.js";
import { lengthOf, logRecipe, type Recipe, RecipeIndex, recipeOfDelta, sizeOf } from "../storage/recipes.js";
import type { RevisionRef } from "../storage/revisions.js";
import type { LogWrite } from "../storage/write.js";
import { type Comparison, compareWithBases } from "./find-deltas.js";
import { type NewBytes, newBytesInline, newBytesInUploads } from "./new-bytes.js";
import { type BaseRow, type Lookup, logLabel, type Save } from "./save-lookup.js";
import { visibleUpload } from "./uploads.js";

/** What a save does to the parts that it names. */
export interface PartsPlan {
  /** `revision` is null for the one that this save adds to the log. */
  parts: { name: string; contentType: string; version: string | null; log: number; revision: number | null }[];
  writes: LogWrite[];
  /** The checkpoints whose parts it builds on. */
  reliesOn: Set<string>;
  /** Appends that follow whichever checkpoint is the head at commit. */
  floating: RevisionRef[];
  /** True if the plan holds only for the parent that was looked up. */
  needsSameParent: boolean;
  /** Uploads whose blocks move into a part's log, and those that were read instead. */
  adopted: string[];
  discarded: string[];
}

/** Decides, for each part that a save names, what is stored and what is shared. It writes nothing. */
export async function planParts(
  context: Context,
  access: Access,
  save: Save,
  session: OpenSession,
  rows: Lookup,
): Promise<PartsPlan> {
  return new Planner(context, access, save, session, rows).run();
}

class Planner {
  private readonly plan: PartsPlan = {
    parts: [],
    writes: [],
    reliesOn: new Set(),
    floating: [],
    needsSameParent: false,
    adopted: [],
    discarded: [],
  };
  private readonly context: Context;
  private readonly access: Access;
  private readonly save: Save;
  private readonly session: OpenSession;
  private readonly rows: Lookup;
  private readonly inherited: Map<string, StoredPart>;
  /** Parts that must be sent whole, and why. */
  private readonly gone = new Map<string, string>();

  constructor(context: Context, access: Access, save: Save, session: OpenSession, rows: Lookup) {
    this.context = context;
    this.access = access;
    this.save = save;
    this.session = session;
    this.rows = rows;
    this.inherited = parseStoredParts(rows.parent[0]?.parts ?? "[]");
  }

  async run(): Promise<PartsPlan> {
    const wholes: [string, PartInput, Comparison][] = [];
    for (const [name, input] of Object.entries(this.save.request.parts ?? {})) {
      if (!input) continue;
      const content =
        this.save.contents.get(name) ?? input.uploads?.map((id) => visibleUpload(this.access, id, this.rows.uploads));
      if (!content) this.reuseVersion(name, input);
      else if (input.delta) await this.addDelta(name, input, input.delta, content);
      else if (input.append && this.appendsToPart(name, input)) await this.addAppend(name, input, content);
      else {
        const base = this.inherited.get(name);
        const size = Array.isArray(content) ? sizeOf(content) : content.length;
        requireSize(name, size);
        wholes.push([name, input, { base: base?.damaged ? undefined : base, content, size }]);
      }
    }
    this.refuseDamagedKept();
    if (this.gone.size > 0) {
      const [name = "", why] = [...this.gone][0] ?? [];
      throw new ApiError("BASE_GONE", `The part ${quote(name)} ${why}`, {
        hint: "Send the whole part.",
        details: { parts: [...this.gone.keys()] },
      });
    }
    await compareWithBases(
      this.context,
      this.access.owner,
      wholes.map(([, , comparison]) => comparison),
    );
    for (const [name, input, comparison] of wholes) await this.addWhole(name, input, comparison);
    return this.plan;
  }

  /** A 201 must not cover a part that may be unreadable. A fork promises only what its source has. */
  private refuseDamagedKept(): void {
    const { request, forkOf } = this.save;
    if (request.replace || forkOf) return;
    for (const { name, damaged } of this.inherited.values()) {
      if (damaged && !Object.hasOwn(request.parts ?? {}, name))
        this.gone.set(name, "may be damaged in the parent, so it cannot be kept: send it, or drop it with null");
    }
  }

  /** The part of that name among `rows`, if the token may see it and it is sound. */
  private baseIn(rows: BaseRow[], name: string, missing: string): StoredPart | undefined {
    for (const row of rows) {
      const held = JSON.parse(row.part) as StoredPart;
      if (held.name !== name || !tokenCovers(this.access, row.lineage)) continue;
      if (held.damaged) break;
      this.plan.reliesOn.add(row.id);
      return held;
    }
    this.gone.set(name, missing);
    return undefined;
  }

  private reuseVersion(name: string, { version = "" }: PartInput): void {
    const held = this.baseIn(
      this.rows.versions,
      name,
      `has no version ${quote(version)} in a live, undamaged checkpoint of this session`,
    );
    if (held)
      this.plan.parts.push({ name, contentType: held.contentType, version, log: held.log, revision: held.revision });
  }

  private async addDelta(
    name: string,
    input: PartInput,
    { base: id, ops }: NonNullable<PartInput["delta"]>,
    content: Comparison["content"],
  ): Promise<void> {
    const base = this.baseIn(this.rows.bases, name, `has no live, undamaged base in checkpoint ${quote(id)}`);
    if (!base) return;
    const fresh = this.fresh(content);
    const fault = deltaFault(ops, base.size, lengthOf(fresh.recipe));
    if (fault) throw new ApiError("BAD_REQUEST", `The delta of the part ${quote(name)} ${fault}`);
    requireSize(name, deltaSize(ops));
    const recipe = recipeOfDelta(ops, fresh.recipe);
    const ranges = await countRanges(this.context, this.access.owner, base, recipe);
    if (ranges !== undefined && ranges > LIMITS.partRanges)
      this.gone.set(name, `would be in more than the limit of ${LIMITS.partRanges} pieces`);
    else this.add(name, input, base, fresh, { recipe, ranges, sha256: input.sha256 ?? null, hashed: false });
  }

  /** False if the append starts the part. A history must never lose its beginning silently. */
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
    if (base.damaged) return void this.gone.set(name, "is damaged in the parent");
    const fresh = this.fresh(content);
    requireSize(name, base.size + lengthOf(fresh.recipe));
    await makeRoomToAppend(this.context, this.access.owner, base);
    const { parent, parentKey } = this.save.request;
    const floating =
      input.offset === undefined &&
      !input.sha256 &&
      parent === undefined &&
      parentKey === undefined &&
      !this.save.forkOf;
    if (floating) this.plan.floating.push(base);
    else this.plan.needsSameParent = true;
    const recipe = floating ? fresh.recipe : [...copyOf(base), ...fresh.recipe];
    this.add(name, input, base, fresh, {
      recipe,
      baseFoundAtCommit: floating,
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
    if (input.uploads && !Array.isArray(content)) this.plan.discarded.push(...input.uploads);
    if (base && (grew || delta?.ops.some(Array.isArray))) {
      const skip = grew ? base.size : 0;
      const fresh = Array.isArray(content)
        ? newBytesInUploads(content, true)
        : newBytesInline(delta?.bytes ?? content.subarray(skip));
      const rest = Array.isArray(content) ? new RecipeIndex(fresh.recipe).slice(skip, size - skip) : fresh.recipe;
      const recipe = delta ? recipeOfDelta(delta.ops, fresh.recipe) : [...copyOf(base), ...rest];
      const ranges = await countRanges(this.context, this.access.owner, base, recipe);
      if ((ranges ?? 0) <= LIMITS.partRanges) {
        this.plan.reliesOn.add(this.rows.parent[0]?.id ?? "");
        return this.add(name, typed, base, fresh, { recipe, ranges, ...hash });
      }
    }
    const fresh = this.fresh(content);
    this.add(name, typed, undefined, fresh, { recipe: fresh.recipe, ...hash });
  }

  private fresh(content: Comparison["content"]): NewBytes {
    return Array.isArray(content) ? newBytesInUploads(content, false) : newBytesInline(content);
  }

  private add(
    name: string,
    input: PartInput,
    base: StoredPart | undefined,
    fresh: NewBytes,
    draft: Omit<RevisionDraft, "base">,
  ): void {
    const part = {
      name,
      contentType: input.contentType ?? base?.contentType ?? DEFAULT_CONTENT_TYPES.base64,
      version: input.version ?? null,
    };
    if (base && !draft.baseFoundAtCommit && isCopyOf(base, draft.recipe) && knowsAsMuch(base, draft)) {
      this.plan.discarded.push(...fresh.uploads);
      this.plan.parts.push({ ...part, log: base.log, revision: base.revision });
      return;
    }
    const log = base
      ? { id: base.log, backlogged: base.backlogged === 1 }
      : logTargetFor(this.context, logLabel(this.session.id, name), this.rows.logs);
    this.plan.adopted.push(...fresh.uploads);
    this.plan.writes.push({ log, newBytes: fresh.forLog, revisions: [{ ...draft, base: base?.revision ?? null }] });
    this.plan.parts.push({ ...part, log: log.id, revision: null });
  }
}

function copyOf({ size }: StoredPart): Recipe {
  return logRecipe(0, size).map((piece) => ({ ...piece, fromBase: true }));
}

function isCopyOf(base: StoredPart, recipe: Recipe): boolean {
  return lengthOf(recipe) === base.size && recipe.every((piece) => piece.fromBase && piece.length === base.size);
}

/** Whether sharing the base's revision loses nothing that is known about the hash. */
function knowsAsMuch(base: StoredPart, { sha256, hashed }: Omit<RevisionDraft, "base">): boolean {
  return sha256 === null || (sha256 === base.sha256 && base.hashed >= Number(hashed));
}

function requireSize(name: string, size: number): void {
  if (size <= LIMITS.partBytes) return;
  throw new ApiError(
    "TOO_LARGE",
    `The part ${quote(name)} would be ${size} bytes, over the limit of ${describeBytes(LIMITS.partBytes)}`,
  );
}

import type { Checkpoint, Part } from "../../protocol/checkpoints.js";
import type { SaveRequest } from "../../protocol/save.js";
import { isCairnError, localError } from "../base/errors.js";
import { bestBase, type HeldParts, type PartCache } from "../content/cache.js";
import type { Content, PartContent } from "../content/content.js";
import { decodeValue, encodeValue } from "../content/values.js";
import type { Checkpoints, IncludeParams } from "../routes/checkpoints.js";
import type { Sessions } from "../routes/sessions.js";
import { isUnmadeSubSession } from "../routes/unmade-sub-session.js";
import type { RequestOptions } from "../transport/http.js";
import { abortable } from "../transport/retry.js";
import type { ProgressOptions } from "../transport/streams.js";
import { Fence } from "./head-tracker.js";
import type {
  FreshStart,
  HeadOptions,
  Loaded,
  LoadOptions,
  PartChanges,
  Parts,
  ReadPartsOptions,
  SaveFields,
  SaveOptions,
  SessionOptions,
} from "./options.js";
import { repeatedSave } from "./repeated-save.js";
import { guardsOf, hasVersion, isNewer, type Stamp, stampOf, whyFresh } from "./resume.js";

interface Client {
  checkpoints: Checkpoints;
  sessions: Sessions;
  content: Content;
  cache: PartCache;
  defaultSession(options?: RequestOptions): Promise<string>;
}

type NameOf<Shape> = keyof Shape & string;
type Changes = Map<string, PartContent | null>;

/** One writer's view of a session. Its calls take effect in the order in which they were made. */
export class SessionHandle<Shape extends object = Parts> {
  private readonly client: Client;
  private readonly options: SessionOptions;
  private readonly fence: Fence;
  private id: string | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  /** What saves carry unless they give their own. */
  private stamp: Stamp = {};
  /** The version that `load` was last asked for, and so the one that the caller's code reads. */
  private version: Stamp["stateVersion"];
  /** What the next save owes to the last `load`: no parts of a rejected head, and no unmigrated ones. */
  private owed: { root?: boolean; changes?: Changes } = {};

  constructor(client: Client, id: string | undefined, options: SessionOptions) {
    this.client = client;
    this.id = id;
    this.options = options;
    this.fence = new Fence(client.checkpoints);
  }

  /** The last head that the handle saw: an id, null for none, or undefined if it has not looked. */
  get head(): string | null | undefined {
    return this.fence.head;
  }

  /** Saves a checkpoint, sending only what changed. The values are read at once, so the caller may go on changing them. */
  async save(parts: PartChanges<Shape> = {}, options: SaveOptions = {}): Promise<Checkpoint> {
    const { signal, timeoutMs, retries, idempotencyKey, onProgress, contentTypes, expectedHead, ...rest } = options;
    const fields: SaveFields = JSON.parse(JSON.stringify(rest));
    const held = this.id === undefined ? undefined : this.client.cache.get(this.scope(this.id));
    const changes = encodeParts(parts, contentTypes, held);
    const call = { signal, timeoutMs, retries, idempotencyKey, onProgress, expectedHead };
    return this.inTurn(call, (session) => this.commit(session, fields, changes, call));
  }

  /** The head with its parts, in the types that were saved. Null if there is none, or if it does not match the guards. */
  async load<Name extends NameOf<Shape> = NameOf<Shape>>(
    options: LoadOptions<Shape, Name> = {},
  ): Promise<Loaded<Pick<Shape, Name>> | null> {
    const { migrate } = options;
    const guards = guardsOf(options);
    const { stateVersion } = guards;
    return this.inTurn(options, async (session) => {
      const see = (head: string | null, owed: typeof this.owed, resumed: Partial<Checkpoint> = {}): void => {
        this.see(head, owed);
        this.stamp = stampOf(guards, resumed, this.stamp);
        this.version = stateVersion;
      };
      const startFresh = (why: FreshStart): null => {
        see(why.head, { root: why.head !== null });
        options.onFresh?.(why);
        return null;
      };

      let head: Checkpoint;
      try {
        const query = { ...guards, ...this.include(session, options), namespace: this.options.namespace };
        if (migrate) query.stateVersion = undefined;
        head = await this.client.sessions.latest(session, query, options);
      } catch (error) {
        if (!(await this.isUnmade(error, session, options))) return startFresh(whyFresh(error));
        return startFresh({
          reason: "no_session",
          message: `There is no session ${JSON.stringify(session)}`,
          head: null,
        });
      }
      const from = head.stateVersion;
      if (!migrate || stateVersion === undefined || hasVersion(head, stateVersion)) {
        const loaded = await this.open(session, head, options);
        see(head.id, {}, head);
        return loaded as Loaded<Shape>;
      }

      const message = `The head has stateVersion ${from}, which was not migrated to ${stateVersion}`;
      const old = isNewer(from, stateVersion) ? undefined : await this.open(session, head, options);
      const dropped = Object.keys(old?.parts ?? {}).map((name) => [name, null] as const);
      const parts = old && (await migrate(old.parts, from));
      if (!old || !parts) return startFresh({ reason: "version_mismatch", message, head: head.id });
      see(head.id, { changes: new Map([...dropped, ...encodeParts(parts)]) }, head);
      return { checkpoint: old.checkpoint, parts };
    });
  }

  /** Any checkpoint with its parts. The head stays where it is. */
  async read<Name extends NameOf<Shape> = NameOf<Shape>>(
    id: string,
    options: ReadPartsOptions<Name> = {},
  ): Promise<Loaded<Pick<Shape, Name>>> {
    return this.inTurn(options, (session) => this.fetch(session, id, options));
  }

  /** Moves the head back, or forward, to a checkpoint of this session, and loads it. */
  async restore<Name extends NameOf<Shape> = NameOf<Shape>>(
    id: string,
    options: HeadOptions & ReadPartsOptions<Name> = {},
  ): Promise<Loaded<Pick<Shape, Name>>> {
    return this.inTurn(options, async (session) => {
      const { checkpoint, parts } = await this.fetch(session, id, options);
      if (checkpoint.session !== session || checkpoint.namespace !== (this.options.namespace ?? "")) {
        throw localError("NOT_FOUND", `The checkpoint ${id} is not in this handle's session and namespace`);
      }
      if (!hasVersion(checkpoint, this.version)) {
        const message = `The checkpoint ${id} has stateVersion ${checkpoint.stateVersion}, not ${this.version}`;
        throw localError("VERSION_MISMATCH", message, {
          hint: "Restore it with cairn.checkpoints.restore, and then load it with migrate.",
        });
      }
      const restored = await (this.isFenced(options)
        ? this.fence.restore(id, options)
        : this.client.checkpoints.restore(id, { ...options, expectedHead: this.expected(options) }));
      this.see(id, {});
      this.stamp = stampOf({ traceId: this.stamp.traceId }, checkpoint);
      return { checkpoint: restored, parts };
    });
  }

  /** One part of the last head that the handle saw, or else of the present one, in bounded memory. Its hash is checked. */
  async stream(name: string, options: RequestOptions & ProgressOptions = {}): Promise<ReadableStream<Uint8Array>> {
    const { checkpoints, sessions } = this.client;
    return this.inTurn(options, async (session) => {
      if (this.owed.root) throw localError("NOT_FOUND", "The handle has started afresh, and has saved nothing since");
      const { id, parts } = await (this.fence.head
        ? checkpoints.get(this.fence.head, {}, options)
        : sessions.latest(session, { namespace: this.options.namespace }, options));
      return checkpoints.streamPart(id, name, { ...options, sha256: parts[name]?.sha256 });
    });
  }

  /** Deletes the session, with its checkpoints and sub-sessions, when the work is done. Forks stay. */
  async clear(options: HeadOptions = {}): Promise<void> {
    return this.inTurn(options, async (session) => {
      try {
        await this.remove(session, this.expected(options), options);
      } catch (error) {
        if (!isCairnError(error, "NOT_FOUND") && !(await this.isUnmade(error, session, options))) throw error;
      }
      this.client.cache.delete(this.scope(session));
      this.see(null, {});
    });
  }

  private async commit(session: string, fields: SaveFields, given: Changes, options: SaveOptions): Promise<Checkpoint> {
    const { cache, checkpoints, content } = this.client;
    const { namespace, parentSession } = this.options;
    const onHead = fields.parent === undefined && fields.parentKey === undefined;
    const owed = (onHead || fields.parent === this.fence.head) && !fields.replace ? this.owed : {};
    const changes = [...new Map([...(owed.changes ?? []), ...given])];
    const request: SaveRequest = {
      ...this.stamp,
      ...(onHead && this.owed.root && { parent: null }),
      ...fields,
      session,
      namespace,
      parentSession,
      expectedHead: this.expected(options),
      parts: Object.fromEntries(changes.filter(([, part]) => !part).map(([name]) => [name, null])),
    };
    const contents = new Map(changes.filter((change): change is [string, PartContent] => change[1] !== null));

    let movedHead = fields.moveHead !== false;
    const send = async (request: SaveRequest, idempotencyKey: string): Promise<Checkpoint> => {
      try {
        return await (this.isFenced(options)
          ? this.fence.save(request, idempotencyKey, options)
          : checkpoints.save(request, { ...options, idempotencyKey }));
      } catch (error) {
        const earlier = await repeatedSave(error, checkpoints, request, fields, options);
        // A handle that is already past that checkpoint stays where it is.
        movedHead &&= this.fence.head === undefined || this.fence.head === earlier.parent;
        return earlier;
      }
    };
    const bases = cache.get(this.scope(session));
    const { checkpoint, held } = await content.save(request, contents, { ...options, held: bases, send });
    cache.advance(this.scope(session), checkpoint, held);
    if (movedHead) {
      this.see(checkpoint.id, {});
      this.stamp = stampOf(checkpoint);
    }
    return checkpoint;
  }

  private async isUnmade(error: unknown, session: string, options: RequestOptions): Promise<boolean> {
    return (
      this.options.parentSession !== undefined && isUnmadeSubSession(error, this.client.sessions, session, options)
    );
  }

  private async remove(
    session: string,
    expectedHead: string | null | undefined,
    options: RequestOptions,
  ): Promise<void> {
    try {
      await this.client.sessions.delete(session, { ...options, expectedHead, namespace: this.options.namespace });
    } catch (error) {
      if (!isCairnError(error, "HEAD_MOVED")) throw error;
      // A head that has expired, or that this writer made without hearing of it, is nobody else's work.
      const head = error.details.head as string | null;
      if (head !== null && !(await this.fence.adopt(head, options))) throw error;
      await this.remove(session, head, options);
    }
  }

  private async fetch(session: string, id: string, options: ReadPartsOptions): Promise<Loaded<Shape>> {
    const checkpoint = await this.client.checkpoints.get(id, this.include(session, options), options);
    return (await this.open(session, checkpoint, options)) as Loaded<Shape>;
  }

  private include(session: string, { parts }: ReadPartsOptions): IncludeParams {
    if (parts?.length === 0) return {};
    return {
      include: ["deltas"],
      have: bestBase(this.client.cache.get(this.scope(session))),
      part: parts && [...parts],
    };
  }

  private async open(session: string, checkpoint: Checkpoint, options: ReadPartsOptions): Promise<Loaded> {
    const { cache, content } = this.client;
    const scope = this.scope(session);
    const held = await content.resolve(checkpoint, { ...options, held: cache.get(scope), names: options.parts });
    cache.advance(scope, checkpoint, held);
    const values = [...held].map(([name, part]) => [name, decodeValue(part.bytes, part.contentType)]);
    const described = Object.entries(checkpoint.parts).map(([name, part]) => [name, withoutContent(part)]);
    return { checkpoint: { ...checkpoint, parts: Object.fromEntries(described) }, parts: Object.fromEntries(values) };
  }

  private see(head: string | null, owed: typeof this.owed): void {
    this.fence.see(head);
    this.owed = owed;
  }

  private isFenced({ expectedHead }: HeadOptions): boolean {
    return expectedHead === undefined && this.options.expectedHead === undefined;
  }

  private expected({ expectedHead }: HeadOptions): string | null | undefined {
    const expected = expectedHead === undefined ? (this.options.expectedHead ?? this.fence.head) : expectedHead;
    return expected === false ? undefined : expected;
  }

  private scope(session: string): string {
    return JSON.stringify([session, this.options.namespace ?? ""]);
  }

  private async inTurn<Result>(options: RequestOptions, work: (session: string) => Promise<Result>): Promise<Result> {
    const before = this.queue;
    const result = abortable(before, options.signal).then(async () => {
      this.id ??= await this.client.defaultSession(options);
      return work(this.id);
    });
    // A call that is aborted while it waits must not let the next one overtake the one under way.
    this.queue = Promise.allSettled([before, result]).then(() => {});
    return result;
  }
}

function encodeParts(parts: object, contentTypes: Record<string, string> = {}, held?: HeldParts): Changes {
  if (typeof parts !== "object" || parts === null || Symbol.iterator in parts) {
    throw localError("BAD_REQUEST", "The parts must be an object of values by name, such as { state, history }");
  }
  const types = new Map(Object.entries(contentTypes));
  const changes: Changes = new Map();
  for (const [name, value] of Object.entries(parts)) {
    if (value === undefined) continue;
    changes.set(name, value === null ? null : encodeValue(name, value, held?.get(name)?.bytes, types.get(name)));
  }
  return changes;
}

function withoutContent({ base64, text, json, delta, ...description }: Part): Part {
  return description;
}

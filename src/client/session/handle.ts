import { parseExact } from "../../formats/text/exact-numbers.js";
import type { Checkpoint } from "../../protocol/checkpoints.js";
import { LIMITS } from "../../protocol/limits.js";
import type { PartInput, SaveRequest } from "../../protocol/save.js";
import { isCairnError, localError } from "../base/errors.js";
import { CALL_OPTIONS, checkOptions } from "../base/options.js";
import type { PartCache } from "../content/cache.js";
import type { Content, PartContent } from "../content/content.js";
import { plainJson } from "../json/writer.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import { isMissingSubSession } from "../routes/missing-sub-session.js";
import type { Sessions } from "../routes/sessions.js";
import type { RequestOptions } from "../transport/http.js";
import { abortable } from "../transport/retry.js";
import type { ProgressOptions } from "../transport/streams.js";
import { Appender, cannotAppend, encodeItems } from "./append.js";
import { type Changes, encodeParts } from "./changes.js";
import { HeadTracker } from "./head-tracker.js";
import type {
  AppendOptions,
  ClearOptions,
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
import { PartReader } from "./part-reader.js";
import { findRepeatedSave } from "./repeated-save.js";
import { freshStartOf, guardsOf, hasVersion, isNewer, type ResumeFields, resumeFieldsOf } from "./resume.js";

interface Client {
  checkpoints: Checkpoints;
  sessions: Sessions;
  content: Content;
  cache: PartCache;
  defaultSession(options?: RequestOptions): Promise<string>;
}

/** Fields of a save that the handle sets itself. One that its caller gave would be ignored. */
const HANDLE_FIELDS = ["session", "namespace", "parentSession", "parts"];
const LOAD_OPTIONS = ["traceId", "stateVersion", "maxAgeSeconds", "migrate", "onFresh", "parts", "onProgress"];

const NOT_FOR_APPEND = ["parent", "parentKey", "replace", "moveHead", "expectedHead", "idempotencyKey"];

type NameOf<Shape> = keyof Shape & string;

/** Saves to and loads from one session, as one writer. Its calls take effect in the order in which they were made. */
export class SessionHandle<Shape extends object = Parts> {
  private readonly client: Client;
  private readonly options: SessionOptions;
  private readonly headTracker: HeadTracker;
  private readonly reader: PartReader;
  private readonly appender: Appender;
  private id: string | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  /** The `traceId` and `stateVersion` that each save sends, unless it is given its own. */
  private resumeFields: ResumeFields = {};
  /** The `stateVersion` given to the last `load`. The caller's code expects it, so `restore` refuses any other. */
  private version: ResumeFields["stateVersion"];
  /**
   * `load` can leave work for the next save. If it rejected the head, that save starts a new `root`, so that it
   * inherits none of the head's parts. If it migrated parts, that save stores those `changes`.
   */
  private forNextSave: { root?: boolean; changes?: Changes } = {};

  constructor(client: Client, id: string | undefined, options: SessionOptions) {
    this.client = client;
    this.id = id;
    this.options = options;
    this.headTracker = new HeadTracker(client.checkpoints);
    this.appender = new Appender(client);
    this.reader = new PartReader(client, options.namespace);
  }

  /** The last head that the handle saw: an id, null for none, or undefined if it has not looked. */
  get head(): string | null | undefined {
    return this.headTracker.head;
  }

  /** Saves a checkpoint, sending only what changed. The values are read at once, so the caller may go on changing them. */
  async save(parts: PartChanges<Shape> = {}, options: SaveOptions = {}): Promise<Checkpoint> {
    const { signal, timeoutMs, retries, idempotencyKey, onProgress, contentTypes, expectedHead, ...rest } = options;
    const ignored = HANDLE_FIELDS.find((field) => field in rest);
    if (ignored) throw localError("BAD_REQUEST", `save() has no option "${ignored}": the handle sets that field`);
    const fields = parseExact(plainJson(rest, "")) as SaveFields;
    const held = this.id === undefined ? undefined : this.client.cache.get(this.reader.cacheScope(this.id));
    const changes = encodeParts(parts, contentTypes, held);
    const call = { signal, timeoutMs, retries, idempotencyKey, onProgress, expectedHead };
    return this.enqueue(call, (session) => this.commit(session, fields, changes, call));
  }

  /**
   * Saves a checkpoint in which the part `name`, a JSON array, has these items added. It starts the part if the head has
   * none. The earlier items are not read, so it takes the same time however many there are.
   */
  async append(name: NameOf<Shape>, items: readonly unknown[], options: AppendOptions = {}): Promise<Checkpoint> {
    const refused = NOT_FOR_APPEND.find((option) => option in options);
    if (refused) throw cannotAppend(name, `append() does not take the option ${refused}`);
    const { signal, timeoutMs, retries, ...rest } = options;
    const fields = parseExact(plainJson(rest, "")) as SaveFields;
    const encoded = encodeItems(name, items);
    const call = { signal, timeoutMs, retries };
    return this.enqueue(call, async (session) => {
      if (this.forNextSave.changes?.has(name)) throw cannotAppend(name, "load() migrated it, and it is not saved yet");
      const known = this.expectedHeadFor({});
      const head = known === undefined ? await this.currentHead(session, call) : known;
      // The save must fail if the head has moved, even for a handle that accepts any: it would drop the newer items.
      const isTracked = this.usesTrackedHead({});
      if (isTracked && known === undefined) this.headTracker.setHead(head);
      const guarded = { ...call, expectedHead: isTracked ? undefined : head };
      const save = (input: PartInput | undefined): Promise<Checkpoint> =>
        input
          ? this.commit(session, fields, new Map(), guarded, { [name]: input })
          : this.commit(session, fields, new Map([[name, encoded.part]]), guarded);
      return head === null || this.forNextSave.root
        ? save(undefined)
        : this.appender.append(head, name, encoded, call, save);
    });
  }

  /**
   * Loads the head, and decodes its parts to the kinds of value that were saved. Returns null if there is no head, or
   * if it does not match `traceId`, `stateVersion` or `maxAgeSeconds`.
   */
  async load<Name extends NameOf<Shape> = NameOf<Shape>>(
    options: LoadOptions<Shape, Name> = {},
  ): Promise<Loaded<Pick<Shape, Name>> | null> {
    checkOptions("load()", options, [...LOAD_OPTIONS, ...CALL_OPTIONS]);
    const { migrate } = options;
    const guards = guardsOf(options);
    const { stateVersion } = guards;
    return this.enqueue(options, async (session) => {
      const setHead = (
        head: string | null,
        forNextSave: typeof this.forNextSave,
        resumed: Partial<Checkpoint> = {},
      ): void => {
        this.setHead(head, forNextSave);
        this.resumeFields = resumeFieldsOf(guards, resumed, this.resumeFields);
        this.version = stateVersion;
      };
      const startFresh = (why: FreshStart): null => {
        setHead(why.head, { root: why.head !== null });
        options.onFresh?.(why);
        return null;
      };

      let head: Checkpoint;
      try {
        const query = { ...guards, ...this.reader.includeParams(session, options), namespace: this.options.namespace };
        // The server would refuse a head of another version, but `migrate` needs to see it.
        if (migrate) query.stateVersion = undefined;
        head = await this.client.sessions.latest(session, query, options);
      } catch (error) {
        if (!(await this.isNotCreatedYet(error, session, options))) return startFresh(freshStartOf(error));
        return startFresh({
          reason: "no_session",
          message: `There is no session ${JSON.stringify(session)}`,
          head: null,
        });
      }
      const from = head.stateVersion;
      if (!migrate || stateVersion === undefined || hasVersion(head, stateVersion)) {
        const loaded = await this.reader.decode(session, head, options);
        setHead(head.id, {}, head);
        return loaded as Loaded<Shape>;
      }

      const message = `The head has stateVersion ${from}, which was not migrated to ${stateVersion}`;
      const old = isNewer(from, stateVersion) ? undefined : await this.reader.decode(session, head, options);
      const dropped = Object.keys(old?.parts ?? {}).map((name) => [name, null] as const);
      const parts = old && (await migrate(old.parts, from));
      if (!old || !parts) return startFresh({ reason: "version_mismatch", message, head: head.id });
      setHead(head.id, { changes: new Map([...dropped, ...encodeParts(parts)]) }, head);
      return { checkpoint: old.checkpoint, parts };
    });
  }

  /** Loads any checkpoint with its parts. The head stays where it is. */
  async read<Name extends NameOf<Shape> = NameOf<Shape>>(
    id: string,
    options: ReadPartsOptions<Name> = {},
  ): Promise<Loaded<Pick<Shape, Name>>> {
    return this.enqueue(options, (session) => this.reader.read<Shape>(session, id, options));
  }

  /** Moves the head back, or forward, to a checkpoint of this session, and loads it. */
  async restore<Name extends NameOf<Shape> = NameOf<Shape>>(
    id: string,
    options: HeadOptions & ReadPartsOptions<Name> = {},
  ): Promise<Loaded<Pick<Shape, Name>>> {
    return this.enqueue(options, async (session) => {
      const { checkpoint, parts } = await this.reader.read<Shape>(session, id, options);
      if (checkpoint.session !== session || checkpoint.namespace !== (this.options.namespace ?? "")) {
        throw localError("NOT_FOUND", `The checkpoint ${id} is not in this handle's session and namespace`);
      }
      if (!hasVersion(checkpoint, this.version)) {
        const message = `The checkpoint ${id} has stateVersion ${checkpoint.stateVersion}, not ${this.version}`;
        throw localError("VERSION_MISMATCH", message, {
          hint: "Restore it with cairn.checkpoints.restore, and then load it with migrate.",
        });
      }
      const restored = await (this.usesTrackedHead(options)
        ? this.headTracker.restore(id, options)
        : this.client.checkpoints.restore(id, { ...options, expectedHead: this.expectedHeadFor(options) }));
      this.setHead(restored.id, {});
      this.resumeFields = resumeFieldsOf({ traceId: this.resumeFields.traceId }, checkpoint);
      return { checkpoint: restored, parts };
    });
  }

  /**
   * Streams one part in bounded memory, and checks its hash. The part is from the last head that the handle saw or, if
   * it has seen none, from the session's current head.
   */
  async stream(name: string, options: RequestOptions & ProgressOptions = {}): Promise<ReadableStream<Uint8Array>> {
    const { checkpoints, sessions } = this.client;
    return this.enqueue(options, async (session) => {
      if (this.forNextSave.root)
        throw localError("NOT_FOUND", "The handle has started afresh, and has saved nothing since");
      const { id, parts } = await (this.headTracker.head
        ? checkpoints.get(this.headTracker.head, {}, options)
        : sessions.latest(session, { namespace: this.options.namespace }, options));
      return checkpoints.streamPart(id, name, { ...options, sha256: parts[name]?.sha256 });
    });
  }

  /** Deletes the session, with its checkpoints and sub-sessions, when the work is done. Forks stay. */
  async clear(options: ClearOptions = {}): Promise<void> {
    checkOptions("clear()", options, ["force", "expectedHead", ...CALL_OPTIONS]);
    return this.enqueue(options, async (session) => {
      try {
        if (!options.force) await this.refuseIfNamespacesShare(session, options);
        await this.remove(session, this.expectedHeadFor(options), options);
      } catch (error) {
        if (!isCairnError(error, "NOT_FOUND") && !(await this.isNotCreatedYet(error, session, options))) throw error;
      }
      this.client.cache.delete(this.reader.cacheScope(session));
      this.setHead(null, {});
    });
  }

  /** Builds the request for a save, sends it, and updates the cache and the tracked head from the answer. */
  private async commit(
    session: string,
    fields: SaveFields,
    given: Changes,
    options: SaveOptions,
    encoded: Record<string, PartInput> = {},
  ): Promise<Checkpoint> {
    const { cache, checkpoints, content } = this.client;
    const { namespace, parentSession } = this.options;
    const onHead = fields.parent === undefined && fields.parentKey === undefined;
    // What `load` left applies only to a save that continues from the head, and that does not replace all parts.
    const forNextSave = (onHead || fields.parent === this.headTracker.head) && !fields.replace ? this.forNextSave : {};
    const changes = [...new Map([...(forNextSave.changes ?? []), ...given])];
    const request: SaveRequest = {
      ...this.resumeFields,
      ...(onHead && this.forNextSave.root && { parent: null }),
      ...fields,
      session,
      namespace,
      parentSession,
      expectedHead: this.expectedHeadFor(options),
      parts: { ...Object.fromEntries(changes.filter(([, part]) => !part).map(([name]) => [name, null])), ...encoded },
    };
    const contents = new Map(changes.filter((change): change is [string, PartContent] => change[1] !== null));

    let movedHead = fields.moveHead !== false;
    const send = async (request: SaveRequest, idempotencyKey: string): Promise<Checkpoint> => {
      try {
        return await (this.usesTrackedHead(options)
          ? this.headTracker.save(request, idempotencyKey, options)
          : checkpoints.save(request, { ...options, idempotencyKey }));
      } catch (error) {
        const earlier = await findRepeatedSave(error, checkpoints, request, fields, options);
        // This save repeated an earlier one. If the handle has moved on since then, its head must not go back.
        movedHead &&= this.headTracker.head === undefined || this.headTracker.head === earlier.parent;
        return earlier;
      }
    };
    const bases = cache.get(this.reader.cacheScope(session));
    const related = namespace ? [cache.get(this.reader.cacheScope(session, ""))] : [];
    const { checkpoint, held } = await content.save(request, contents, { ...options, held: bases, related, send });
    cache.advance(this.reader.cacheScope(session), checkpoint, held);
    this.appender.saved(
      checkpoint,
      changes.map(([name]) => name),
    );
    if (movedHead) {
      this.setHead(checkpoint.id, {});
      this.resumeFields = resumeFieldsOf(checkpoint);
    }
    return checkpoint;
  }

  /** The id of the head, or null if there has never been one. It throws if the head has expired, with its history. */
  private async currentHead(session: string, options: RequestOptions): Promise<string | null> {
    try {
      return (await this.client.sessions.latest(session, { namespace: this.options.namespace }, options)).id;
    } catch (error) {
      if (await this.isNotCreatedYet(error, session, options)) return null;
      if (freshStartOf(error).reason === "expired") throw error;
      return null;
    }
  }

  /** Whether `error` only means that this handle's sub-session has not been created by a save yet. */
  private async isNotCreatedYet(error: unknown, session: string, options: RequestOptions): Promise<boolean> {
    return (
      this.options.parentSession !== undefined && isMissingSubSession(error, this.client.sessions, session, options)
    );
  }

  /** A handle that names a namespace is one of several writers, and deleting the session would take the others' work. */
  private async refuseIfNamespacesShare(session: string, options: RequestOptions): Promise<void> {
    if (this.options.namespace === undefined) return;
    for await (const { namespace } of this.client.checkpoints.list({ session, limit: LIMITS.pageItems }, options)) {
      if (namespace === this.options.namespace) continue;
      const message = `The session also has checkpoints in the namespace ${JSON.stringify(namespace)}, so it was not deleted`;
      throw localError("CONFLICT", message, { hint: "To delete all its namespaces, call clear({ force: true })." });
    }
  }

  private async remove(session: string, expectedHead: string | null | undefined, options: ClearOptions): Promise<void> {
    try {
      await this.client.sessions.delete(session, { ...options, expectedHead, namespace: this.options.namespace });
    } catch (error) {
      if (!isCairnError(error, "HEAD_MOVED")) throw error;
      // The head is not the expected one. Deleting is still safe if the head has expired, or if it is this handle's own
      // save whose answer was lost: in neither case is another writer's work destroyed.
      const head = error.details.head as string | null;
      if (head !== null && !(await this.headTracker.acceptOwnHead(head, options))) throw error;
      await this.remove(session, head, options);
    }
  }

  private setHead(head: string | null, forNextSave: typeof this.forNextSave): void {
    this.headTracker.setHead(head);
    this.forNextSave = forNextSave;
  }

  /** False if the call or the handle gives its own `expectedHead`, which then replaces the tracked one. */
  private usesTrackedHead({ expectedHead }: HeadOptions): boolean {
    return expectedHead === undefined && this.options.expectedHead === undefined;
  }

  /** The `expectedHead` to send: the call's, else the handle's, else the tracked head. Undefined accepts any head. */
  private expectedHeadFor({ expectedHead }: HeadOptions): string | null | undefined {
    const expectedHeadFor =
      expectedHead === undefined ? (this.options.expectedHead ?? this.headTracker.head) : expectedHead;
    return expectedHeadFor === false ? undefined : expectedHeadFor;
  }

  /** Runs `work` with the session's id, after all the handle's earlier calls have finished. */
  private async enqueue<Result>(options: RequestOptions, work: (session: string) => Promise<Result>): Promise<Result> {
    const before = this.queue;
    const result = abortable(before, options.signal).then(async () => {
      this.id ??= await this.client.defaultSession(options);
      return work(this.id);
    });
    // The next call waits for `before` too. If this call is aborted in the queue, `before` may still be running.
    this.queue = Promise.allSettled([before, result]).then(() => {});
    return result;
  }
}

import type { Checkpoint } from "../../protocol/checkpoints.js";
import type { Attachments, AttachRequest } from "../../protocol/save.js";
import type {
  Labels,
  PolicyPreview,
  Session,
  SessionDeletion,
  SessionErasure,
  SessionStatus,
  SessionUpdate,
} from "../../protocol/sessions.js";
import { localError } from "../base/errors.js";
import { CALL_OPTIONS, checkNames, checkOptions } from "../base/options.js";
import { type IdempotentOptions, type RepeatableOptions, type RequestOptions, Routes } from "../transport/http.js";
import type { List, PageParams } from "../transport/list.js";
import { path } from "../transport/url.js";
import { type ExportOptions, exportArchive } from "./archives.js";
import { DELETE_OPTIONS, type DeleteOptions, type ExpectedHeadOptions, type IncludeParams } from "./checkpoints.js";

export interface SessionListParams extends PageParams {
  /** The default is `creation`. By `activity`, a save moves a session, so pages may miss or repeat it. */
  sort?: "creation" | "activity";
  /** One status, or any of several. */
  status?: SessionStatus | SessionStatus[];
  /** Labels that a session must all have. Put the rarest first. */
  labels?: Labels;
  agent?: string;
  /** What the metadata must contain. */
  metadata?: Record<string, unknown>;
  parentSession?: string;
  /** The id of a session or of a checkpoint. */
  forkedFrom?: string;
  prefix?: string;
  /** Text that the id or the agent contains, in any case. */
  search?: string;
  /** Last active at or after this time. */
  since?: Date | string;
  until?: Date | string;
}

/** Conditions that the head must meet to be returned. */
export interface Guards {
  traceId?: string;
  stateVersion?: string | number;
  maxAgeSeconds?: number;
}

export interface LatestParams extends IncludeParams, Guards {
  namespace?: string;
}

export interface DeleteSessionOptions extends DeleteOptions, ExpectedHeadOptions {
  /** The namespace whose head is compared with `expectedHead`. All namespaces are deleted, whichever is named. */
  namespace?: string;
  /** Also delete the sessions that were forked from it. */
  forks?: boolean;
}

export class Sessions extends Routes {
  list(query: SessionListParams = {}, options?: RequestOptions): List<Session> {
    checkNames("sessions.list()", query, ["parentSession", "forkedFrom", "prefix", "agent", "metadata", "labels"]);
    return this.http.list("/v1/sessions", query, options);
  }

  async get(session: string, options?: RequestOptions): Promise<Session> {
    return this.http.json({ method: "GET", path: path`/v1/sessions/${session}` }, options);
  }

  /** Creates or changes a session. Omitted fields are kept. */
  async put(session: string, update: SessionUpdate = {}, options?: IdempotentOptions): Promise<Session> {
    return this.http.write({ method: "PUT", path: path`/v1/sessions/${session}`, json: update }, options);
  }

  /** The dry run of `put`: what its retention policy would remove. */
  async preview(session: string, update: SessionUpdate, options?: RequestOptions): Promise<PolicyPreview> {
    const query = { dryRun: true };
    return this.http.json({ method: "PUT", path: path`/v1/sessions/${session}`, json: update, query }, options);
  }

  /** Deletes a session with its checkpoints and sub-sessions. */
  async delete(session: string, options: DeleteSessionOptions = {}): Promise<SessionDeletion> {
    checkOptions("sessions.delete()", options, [...DELETE_OPTIONS, "forks", "expectedHead", "namespace"]);
    const { dryRun, force, forks, expectedHead, namespace } = options;
    if (namespace !== undefined && !("expectedHead" in options)) {
      throw localError("BAD_REQUEST", "sessions.delete() deletes every namespace, so it was not sent with one", {
        hint: "Its namespace only says where to check expectedHead. To delete less, use checkpoints.delete.",
      });
    }
    const query = { dryRun, force, forks, expectedHead, namespace };
    return this.http.write({ method: "DELETE", path: path`/v1/sessions/${session}`, query }, options);
  }

  /**
   * Deletes the sessions that have all these labels, with their sub-sessions and forks. One request erases up to 1,000 of
   * them, and this sends as many as it takes. A dry run is one request, and has `more` if it did not count them all.
   */
  async erase(
    filter: { labels: Labels },
    options: Omit<DeleteOptions, "idempotencyKey"> = {},
  ): Promise<SessionErasure> {
    checkOptions("sessions.erase()", filter, ["labels"]);
    checkOptions("sessions.erase()", options, [...CALL_OPTIONS, "dryRun", "force"]);
    const query = { labels: filter.labels, dryRun: options.dryRun, force: options.force };
    const erase = (): Promise<SessionErasure> =>
      this.http.json({ method: "DELETE", path: "/v1/sessions", query }, options);
    const total = await erase();
    while (total.more && !total.dryRun) {
      const { sessions, checkpoints, more } = await erase();
      total.sessions += sessions;
      total.checkpoints += checkpoints;
      total.more = more;
    }
    return total;
  }

  /** The head. Throws `NOT_FOUND` if there is none, and a guard's own code if it does not match. */
  async latest(session: string, query: LatestParams = {}, options?: RequestOptions): Promise<Checkpoint> {
    return this.http.json({ method: "GET", path: path`/v1/sessions/${session}/latest`, query }, options);
  }

  /** An archive of the session and its sub-sessions, for `cairn.import`. */
  async export(session: string, options: ExportOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return exportArchive(this.http, path`/v1/sessions/${session}/export`, options);
  }

  /** Adds attachments to the checkpoint with this key, before or after it is saved. */
  async attach(session: string, request: AttachRequest, options?: RepeatableOptions): Promise<Attachments> {
    return this.http.write({ method: "POST", path: path`/v1/sessions/${session}/attachments`, json: request }, options);
  }

  async attachments(
    session: string,
    query: { namespace?: string; key: string },
    options?: RequestOptions,
  ): Promise<Attachments> {
    return this.http.json({ method: "GET", path: path`/v1/sessions/${session}/attachments`, query }, options);
  }
}

import type { Checkpoint } from "../../protocol/checkpoints.js";
import type { Attachments, AttachRequest } from "../../protocol/save.js";
import type { PolicyPreview, Session, SessionDeletion, SessionStatus, SessionUpdate } from "../../protocol/sessions.js";
import { localError } from "../base/errors.js";
import { checkNames, checkOptions } from "../base/options.js";
import { type IdempotentOptions, type RequestOptions, Routes } from "../transport/http.js";
import type { List, PageParams } from "../transport/list.js";
import { path } from "../transport/url.js";
import { type ExportOptions, exportArchive } from "./archives.js";
import { DELETE_OPTIONS, type DeleteOptions, type ExpectedHeadOptions, type IncludeParams } from "./checkpoints.js";

export interface SessionListParams extends PageParams {
  status?: SessionStatus;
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
    checkNames("sessions.list()", query, ["parentSession", "forkedFrom", "prefix", "agent", "metadata"]);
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

  /** The head. Throws `NOT_FOUND` if there is none, and a guard's own code if it does not match. */
  async latest(session: string, query: LatestParams = {}, options?: RequestOptions): Promise<Checkpoint> {
    return this.http.json({ method: "GET", path: path`/v1/sessions/${session}/latest`, query }, options);
  }

  /** An archive of the session and its sub-sessions, for `cairn.import`. */
  async export(session: string, options: ExportOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return exportArchive(this.http, path`/v1/sessions/${session}/export`, options);
  }

  /** Adds attachments to the checkpoint with this key, before or after it is saved. */
  async attach(session: string, request: AttachRequest, options?: IdempotentOptions): Promise<Attachments> {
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

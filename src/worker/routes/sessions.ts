import { z } from "zod";
import { Checkpoint, LatestQuery } from "../../protocol/checkpoints.js";
import { DryRunQuery } from "../../protocol/query.js";
import { AttachmentAddress, Attachments, AttachRequest } from "../../protocol/save.js";
import {
  DeleteSessionQuery,
  EraseSessionsQuery,
  PolicyPreview,
  Session,
  SessionDeletion,
  SessionErasure,
  SessionListQuery,
  SessionUpdate,
} from "../../protocol/sessions.js";
import { pageOf } from "../../protocol/values.js";
import { attach, describeAttached, getAttachments } from "../checkpoints/attachments.js";
import { getLatest } from "../checkpoints/read.js";
import { contentUnder } from "../http/parse-body.js";
import { type Route, route } from "../http/route.js";
import { deleteSession } from "../sessions/delete.js";
import { eraseSessions } from "../sessions/erase.js";
import { getSession, listSessions } from "../sessions/read.js";
import { putSession } from "../sessions/update.js";
import { SessionParams as params } from "./params.js";

const tag = "Sessions";
const path = "/v1/sessions/{session}";

export const sessionRoutes: Route[] = [
  route({
    method: "get",
    path: "/v1/sessions",
    tag,
    summary: "List sessions, in order of creation",
    auth: ["read"],
    query: SessionListQuery,
    responses: { 200: { description: "A page of sessions", schema: pageOf(Session) } },
    handle: ({ context, access, query }) => listSessions(context, access, query),
  }),
  route({
    method: "delete",
    path: "/v1/sessions",
    tag,
    summary: "Erase the sessions that have some labels, with their sub-sessions and forks",
    auth: ["read", "delete"],
    query: EraseSessionsQuery,
    responses: { 200: { description: "What was erased", schema: SessionErasure } },
    errors: ["PINNED"],
    receipt: "reply",
    handle: ({ context, access, query }) => eraseSessions(context, access, query),
  }),
  route({
    method: "put",
    path,
    tag,
    summary: "Create or change a session",
    description: "Omitted fields are kept. Shortening its retention also needs the scope delete.",
    auth: ["write"],
    params,
    query: DryRunQuery,
    body: { schema: SessionUpdate, optional: true },
    responses: {
      200: {
        description: "The session, or in a dry run what its retention would remove",
        schema: z.union([Session, PolicyPreview]),
      },
    },
    errors: ["QUOTA_EXCEEDED", "STORAGE_FULL"],
    receipt: ({ context, access, params }) => getSession(context, access, params.session),
    handle: ({ context, access, params, body, query }) =>
      putSession(context, access, params.session, body, query.dryRun),
  }),
  route({
    method: "get",
    path,
    tag,
    summary: "Get a session",
    auth: ["read"],
    params,
    responses: { 200: { description: "The session", schema: Session } },
    handle: ({ context, access, params }) => getSession(context, access, params.session),
  }),
  route({
    method: "delete",
    path,
    tag,
    summary: "Delete a session, with its checkpoints and sub-sessions",
    auth: ["delete"],
    params,
    query: DeleteSessionQuery,
    responses: { 200: { description: "What was deleted", schema: SessionDeletion } },
    errors: ["HEAD_MOVED", "PINNED"],
    receipt: "reply",
    handle: ({ context, access, params, query }) => deleteSession(context, access, params.session, query),
  }),
  route({
    method: "get",
    path: `${path}/latest`,
    tag,
    summary: "Get the head, if it passes the guards",
    auth: ["read"],
    checksTokenInHandler: true,
    params,
    query: LatestQuery,
    responses: { 200: { description: "The head", schema: Checkpoint } },
    errors: ["TRACE_MISMATCH", "VERSION_MISMATCH", "STALE", "DATA_CORRUPT"],
    handle: ({ context, authenticator, params, query }) => getLatest(context, authenticator, params.session, query),
  }),
  route({
    method: "post",
    path: `${path}/attachments`,
    tag,
    summary: "Attach bytes to a checkpoint, by its namespace and key",
    description: "The checkpoint, and the session, need not exist yet.",
    auth: ["write"],
    checksTokenInHandler: true,
    params,
    body: { schema: AttachRequest, contentAt: contentUnder("attachments") },
    responses: { 200: { description: "The attachments that were named, as they now stand", schema: Attachments } },
    errors: ["QUOTA_EXCEEDED", "STORAGE_FULL", "BASE_GONE"],
    receipt: ({ authenticator, params, body }) => describeAttached(authenticator, params.session, body),
    handle: ({ context, authenticator, params, body, contents }) =>
      attach(context, authenticator, params.session, body, contents),
  }),
  route({
    method: "get",
    path: `${path}/attachments`,
    tag,
    summary: "Get the attachments at a namespace and key",
    auth: ["read"],
    params,
    query: AttachmentAddress,
    responses: { 200: { description: "The attachments, with content up to a byte budget", schema: Attachments } },
    errors: ["DATA_CORRUPT"],
    handle: ({ context, access, params, query }) => getAttachments(context, access, params.session, query),
  }),
];

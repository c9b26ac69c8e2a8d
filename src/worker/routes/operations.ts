import { z } from "zod";
import { DatabaseNumber } from "../../protocol/databases.js";
import { BucketStatus, Status } from "../../protocol/status.js";
import { VerifyReport, VerifyRequest } from "../../protocol/verify.js";
import { type Route, route } from "../http/route.js";
import { claimBucket } from "../operations/bucket.js";
import { getStatus } from "../operations/deployment-status.js";
import { verify } from "../operations/verify.js";

export const operationRoutes: Route[] = [
  route({
    method: "post",
    path: "/v1/verify",
    tag: "Account",
    summary: "Check stored data, and name the checkpoints that cannot be read",
    description: "One request does a bounded share. Repeat it with `cursor` until `nextCursor` is null.",
    auth: ["manage"],
    body: { schema: VerifyRequest, optional: true },
    responses: { 200: { description: "What this page found", schema: VerifyReport } },
    errors: ["NOT_FOUND"],
    handle: ({ context, access, body }) => verify(context, access, body),
  }),
  route({
    method: "get",
    path: "/v1/admin/status",
    tag: "Admin",
    summary: "Get the state of the databases, of the sweep, of deletions, of damage and of the encryption keys",
    auth: "admin",
    responses: { 200: { description: "The status", schema: Status } },
    handle: ({ context }) => getStatus(context),
  }),
  route({
    method: "post",
    path: "/v1/admin/claim",
    tag: "Admin",
    summary: "After a restore, repeat the revocations and moves, and claim the bucket for the database",
    description: "A deployment with several databases needs `database`.",
    auth: "admin",
    body: {
      schema: z.strictObject({ force: z.boolean().optional(), database: DatabaseNumber.optional() }),
      optional: true,
    },
    responses: { 200: { description: "Whose the bucket now is", schema: BucketStatus } },
    errors: ["CONFLICT"],
    handle: ({ context, body }) => claimBucket(context, body),
  }),
];

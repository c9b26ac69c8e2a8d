import { z } from "zod";
import { AnyObject } from "../../protocol/values.js";
import { openApiDocument } from "../http/openapi.js";
import { type Route, route } from "../http/route.js";
import { sql } from "../platform/sql.js";
import { accountRoutes } from "./account.js";
import { adminRoutes } from "./admin.js";
import { archiveRoutes } from "./archives.js";
import { checkpointRoutes } from "./checkpoints.js";
import { diffRoutes } from "./diff.js";
import { docsRoutes } from "./docs.js";
import { operationRoutes } from "./operations.js";
import { pageRoutes } from "./pages.js";
import { saveRoutes } from "./save.js";
import { sessionRoutes } from "./sessions.js";
import { shareRoutes } from "./shares.js";
import { webhookRoutes } from "./webhook.js";

let document: object | undefined;

export const ROUTES: readonly Route[] = [
  ...saveRoutes,
  ...checkpointRoutes,
  ...diffRoutes,
  ...sessionRoutes,
  ...shareRoutes,
  ...archiveRoutes,
  ...accountRoutes,
  ...adminRoutes,
  ...operationRoutes,
  ...webhookRoutes,
  ...docsRoutes,
  ...pageRoutes,
  route({
    method: "get",
    path: "/health",
    tag: "Service",
    summary: "Check that the settings are valid and the database is migrated",
    auth: "none",
    responses: { 200: { description: "The service can work", schema: z.object({ status: z.literal("ok") }) } },
    async handle({ context }) {
      await context.db.first(sql`SELECT retention_seconds = ${context.settings.retentionSeconds} FROM store`);
      return { status: "ok" };
    },
  }),
  route({
    method: "get",
    path: "/openapi.json",
    tag: "Service",
    summary: "Get this description of the API",
    auth: "none",
    responses: { 200: { description: "An OpenAPI 3.1 document", schema: AnyObject } },
    async handle() {
      document ??= openApiDocument(ROUTES);
      return document;
    },
  }),
];

import { Health } from "../../protocol/health.js";
import { AnyObject } from "../../protocol/values.js";
import { openApiDocument } from "../http/openapi.js";
import { type Route, route } from "../http/route.js";
import { checkHealth } from "../operations/health.js";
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
    summary: "Check the settings, the database and the bucket, and get the version",
    auth: "none",
    responses: { 200: { description: "The service can work", schema: Health } },
    handle: ({ context }) => checkHealth(context),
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

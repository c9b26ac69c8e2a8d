import { OpenAPIHono, type RouteConfig } from "@hono/zod-openapi";
import { ERROR_STATUS, type ErrorCode } from "../../protocol/errors.js";
import { ErrorResponse } from "../../protocol/values.js";
import { Bytes } from "./download.js";
import { IdempotencyHeaders } from "./repeats.js";
import type { Route } from "./route.js";

function errorsOf({ auth, method, params, receipt, errors = [] }: Route): ErrorCode[] {
  return [
    "BAD_REQUEST",
    ...(auth === "none" ? [] : (["UNAUTHORIZED", "FORBIDDEN", "RATE_LIMITED"] as const)),
    ...(params ? (["NOT_FOUND"] as const) : []),
    ...(method === "get" ? [] : (["TOO_LARGE"] as const)),
    ...(receipt ? (["IDEMPOTENCY_MISMATCH"] as const) : []),
    ...errors,
    "INTERNAL_SERVER_ERROR",
    "UNAVAILABLE",
  ];
}

const NEEDS = { none: "", admin: "Needs the admin token.", share: "Needs a share's secret as the bearer token." };

function describe(route: Route): RouteConfig {
  const { method, summary, auth, body, params, query, receipt, headers = receipt && IdempotencyHeaders } = route;
  const needs = typeof auth === "string" ? NEEDS[auth] : `Scopes: ${auth.join(", ") || "any"}.`;
  const failures = [...Map.groupBy(new Set(errorsOf(route)), (code) => ERROR_STATUS[code])].map(([status, codes]) => [
    status,
    { description: codes.join(", "), content: { "application/json": { schema: ErrorResponse } } },
  ]);
  const results = Object.entries(route.responses).map(
    ([status, { description, schema, type = "application/json" }]) => [
      status,
      { description, ...(schema && { content: { [type]: { schema } } }) },
    ],
  );
  const content =
    body === "stream"
      ? { "application/octet-stream": { schema: Bytes } }
      : body && {
          "application/json": { schema: body.schema },
          ...(body.form && { "multipart/form-data": { schema: body.form.schema } }),
        };
  return {
    method,
    path: route.path.replace("+}", "}"),
    tags: [route.tag],
    summary,
    description: [route.description, needs].filter(Boolean).join("\n\n"),
    security: auth === "none" ? [] : [{ bearer: [] }],
    request: {
      params,
      query,
      headers,
      ...(content && { body: { required: body === "stream" || !body?.optional, content } }),
    },
    responses: Object.fromEntries([...results, ...failures]),
  };
}

export function openApiDocument(routes: readonly Route[]): object {
  const app = new OpenAPIHono();
  app.openAPIRegistry.registerComponent("securitySchemes", "bearer", { type: "http", scheme: "bearer" });
  for (const route of routes) app.openAPIRegistry.registerPath(describe(route));
  return app.getOpenAPI31Document({
    openapi: "3.1.0",
    info: {
      title: "Cairn",
      version: "1",
      description: "Checkpoints for AI agents: save what changed, resume anywhere.",
    },
  });
}

import type { z } from "zod";
import type { ErrorCode } from "../../protocol/errors.js";
import type { Scope } from "../../protocol/tokens.js";
import type { Access } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import type { Context } from "../platform/context.js";
import type { ContentAt } from "../platform/json-body.js";
import type { RequestBody } from "./body.js";

/** What a handler is given. All of it has been validated. */
export interface Call<Params = unknown, Query = unknown, Body = unknown> {
  context: Context;
  request: Request;
  params: Params;
  query: Query;
  body: Body;
  /** The bytes of the body's parts or attachments, by name. */
  contents: Map<string, Uint8Array>;
  /** The body, unread, for a route whose `body` is "stream". */
  stream: RequestBody;
  /** For routes that take an owner's token. With `sharesLookup`, there is only `authenticator`. */
  readonly authenticator: Authenticator;
  readonly access: Access;
}

/** A route's contract. The same schemas validate its requests and describe it in OpenAPI. */
export interface Route<
  Params extends z.ZodObject = z.ZodObject,
  Query extends z.ZodObject = z.ZodObject,
  Body extends z.ZodType = z.ZodType,
> {
  method: "get" | "post" | "put" | "patch" | "delete";
  /** With parameters in braces. A last one written `{name+}` may hold unescaped slashes. */
  path: string;
  tag: string;
  summary: string;
  description?: string;
  /** The scopes that an owner's token needs; the admin token; a share's secret, which the handler checks; or nothing. */
  auth: readonly Scope[] | "admin" | "share" | "none";
  /** The token is checked in the handler's first batch, by `authenticator.read`, and not by a call of its own. */
  sharesLookup?: boolean;
  params?: Params;
  query?: Query;
  headers?: z.ZodObject;
  body?: { schema: Body; contentAt?: ContentAt; form?: z.ZodType; optional?: boolean; validated?: false } | "stream";
  /** The first is the status of a plain result. A response without `type` is JSON. */
  responses: Record<number, { description: string; schema?: z.ZodType; type?: string }>;
  /** Beyond those that any route can give. */
  errors?: ErrorCode[];
  /** Returns a `Response`, or a value to send as JSON. */
  handle(call: Call<z.output<Params>, z.output<Query>, z.output<Body>>): Promise<unknown>;
}

export function route<Params extends z.ZodObject, Query extends z.ZodObject, Body extends z.ZodType>(
  definition: Route<Params, Query, Body>,
): Route {
  return definition as unknown as Route;
}

import type { z } from "zod";
import type { ErrorCode } from "../../protocol/errors.js";
import type { Scope } from "../../protocol/tokens.js";
import type { Access } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import type { ContentAt, ParsedBody } from "../model/json-body.js";
import type { Context } from "../platform/context.js";
import type { RequestBody } from "./body.js";
import type { FormField } from "./multipart.js";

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
  /** These two exist on routes that take an owner's token. With `checksTokenInHandler`, only `authenticator` does. */
  readonly authenticator: Authenticator;
  readonly access: Access;
}

interface BodyContract<Body extends z.ZodType> {
  schema: Body;
  contentAt?: ContentAt;
  /** Given if the body may also be multipart. `parse` turns the form into what the JSON body would have been. */
  form?: { schema: z.ZodType; parse(fields: FormField[]): ParsedBody };
  optional?: boolean;
  /** False if the handler validates the body itself. `schema` then only describes it in OpenAPI. */
  validated?: false;
}

/** A route's contract. The same schemas validate its requests and describe it in OpenAPI. */
export interface Route<
  Params extends z.ZodObject = z.ZodObject,
  Query extends z.ZodObject = z.ZodObject,
  Body extends z.ZodType = z.ZodType,
> {
  method: "get" | "post" | "put" | "patch" | "delete";
  /** The path, with parameters in braces. The last may be written `{name+}`, and can then contain unescaped slashes. */
  path: string;
  tag: string;
  summary: string;
  description?: string;
  /** The scopes that an owner's token needs; the admin token; a share's secret, which the handler checks; or nothing. */
  auth: readonly Scope[] | "admin" | "share" | "none";
  /** Saves a D1 call: the handler checks the token in its own first batch, through `authenticator.read`. */
  checksTokenInHandler?: boolean;
  params?: Params;
  query?: Query;
  headers?: z.ZodObject;
  /** "stream" leaves the body unread, for the handler. */
  body?: BodyContract<Body> | "stream";
  /** By status. A handler's plain result is sent with the lowest status. A response without `type` is JSON. */
  responses: Record<number, { description: string; schema?: z.ZodType; type?: string }>;
  /** The error codes that the route can give, besides those that every route of its kind can. */
  errors?: ErrorCode[];
  /**
   * Given if the handler calls `writeReceipt`. It says how a repeat under the same Idempotency-Key is answered: with
   * the receipt's reply, or by a function that reads the present state.
   */
  receipt?: "reply" | ((call: Call<z.output<Params>, z.output<Query>, z.output<Body>>) => Promise<unknown>);
  /** Returns a `Response`, or a value to send as JSON. */
  handle(call: Call<z.output<Params>, z.output<Query>, z.output<Body>>): Promise<unknown>;
}

export function route<Params extends z.ZodObject, Query extends z.ZodObject, Body extends z.ZodType>(
  definition: Route<Params, Query, Body>,
): Route {
  return definition as unknown as Route;
}

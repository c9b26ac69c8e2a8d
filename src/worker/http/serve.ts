import { z } from "zod";
import { ApiError } from "../../protocol/errors.js";
import type { Access } from "../auth/access.js";
import { Authenticator, requireAdmin } from "../auth/authenticator.js";
import { bearerOf } from "../auth/credentials.js";
import { requireRate } from "../auth/rate.js";
import type { Context } from "../platform/context.js";
import { type ParsedBody, parseJson } from "../platform/json-body.js";
import { validate } from "../platform/validate.js";
import { PACK_WRITER_BYTES } from "../storage/pack-writer.js";
import type { RequestBody } from "./body.js";
import { parseSaveForm } from "./form.js";
import { parseMultipart } from "./multipart.js";
import { validateQuery } from "./query.js";
import { json } from "./responses.js";
import type { Call, Route } from "./route.js";

/** What one request has found out about its caller, for the log. */
export interface Exchange {
  context: Context;
  request: Request;
  stream: RequestBody;
  authenticator?: Authenticator;
}

const NO_QUERY = z.strictObject({});
/** A field sent to a route that takes none is refused: ignoring `{ "dryRun": true }` would delete. */
const NO_BODY: Route["body"] = { schema: z.strictObject({}).nullable(), optional: true };

/** Authorises, validates and calls the handler. A caller who may not use the route learns nothing else. */
export async function serveRoute(
  definition: Route,
  exchange: Exchange,
  params: Record<string, string>,
): Promise<Response> {
  const { context, request, stream } = exchange;
  const { auth } = definition;
  if (auth !== "none") await requireRate(context, bearerOf(request));
  if (auth === "admin") await requireAdmin(context, request);
  const authenticator = typeof auth === "string" ? undefined : new Authenticator(context, request, auth);
  exchange.authenticator = authenticator;
  const access = definition.sharesLookup ? undefined : await authenticator?.access();
  try {
    // Routes outside /v1 serve other programs' clients, and browsers, which add parameters of their own.
    const strict = definition.query !== undefined || definition.path.startsWith("/v1/");
    const call: Call<Record<string, unknown>, Record<string, unknown>> = {
      context,
      request,
      stream,
      params: definition.params ? validate(definition.params, params, "parameter") : {},
      query: strict ? validateQuery(definition.query ?? NO_QUERY, new URL(request.url)) : {},
      ...(await readBody(definition, exchange)),
      get authenticator(): Authenticator {
        if (!authenticator) throw new Error("This route takes no owner's token");
        return authenticator;
      },
      get access(): Access {
        if (!access) throw new Error("This route has not checked an owner's token");
        return access;
      },
    };
    const result = await definition.handle(call);
    return result instanceof Response ? result : json(result, Number(Object.keys(definition.responses)[0]));
  } catch (error) {
    if (error instanceof ApiError && error.code !== "UNAUTHORIZED" && error.code !== "UNAVAILABLE")
      await authenticator?.access();
    throw error;
  }
}

/** Whatever is not multipart is read as JSON, so curl's default content type works. */
async function readBody(
  { method, body = method === "get" ? undefined : NO_BODY }: Route,
  { context, request, stream, authenticator }: Exchange,
): Promise<{ body: unknown; contents: ParsedBody["contents"] }> {
  if (body === undefined || body === "stream") return { body: undefined, contents: new Map() };
  const bytes = await stream.bytes(context, async () => authenticator?.access(), PACK_WRITER_BYTES);
  const type = request.headers.get("content-type") ?? "";
  let parsed: ParsedBody = { value: {}, contents: new Map() };
  if (/^\s*multipart\//i.test(type)) {
    if (!body.form) throw new ApiError("BAD_REQUEST", "This route takes JSON, not multipart");
    parsed = parseSaveForm(parseMultipart(bytes, type));
  } else if (bytes.length > 0) parsed = parseJson(bytes, "The request body", body.contentAt);
  else if (!body.optional)
    throw new ApiError("BAD_REQUEST", "The request has no body, but this route takes a JSON object");
  return {
    body: body.validated === false ? parsed.value : validate(body.schema, parsed.value, "field"),
    contents: parsed.contents,
  };
}

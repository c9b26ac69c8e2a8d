import { z } from "zod";
import { ApiError } from "../../protocol/errors.js";
import type { Access } from "../auth/access.js";
import { Authenticator, requireAdmin } from "../auth/authenticator.js";
import { bearerOf } from "../auth/credentials.js";
import { requireRate } from "../auth/rate.js";
import { validate } from "../platform/validate.js";
import { parseBody } from "./parse-body.js";
import { validateQuery } from "./query.js";
import { withRecount } from "./recount.js";
import { handleOnce } from "./repeats.js";
import type { RequestState } from "./request-state.js";
import { json } from "./responses.js";
import type { Call, Route } from "./route.js";

const NO_QUERY = z.strictObject({});
/**
 * Serves a request on one route: checks the caller, validates the input, and calls the handler. A caller who may not
 * use the route learns only that.
 */
export async function serveRoute(
  definition: Route,
  state: RequestState,
  params: Record<string, string>,
): Promise<Response> {
  const { context, request, stream } = state;
  const { auth } = definition;
  if (auth !== "none") await requireRate(context, bearerOf(request));
  if (auth === "admin") await requireAdmin(context, request);
  const authenticator = typeof auth === "string" ? undefined : new Authenticator(context, request, auth);
  state.authenticator = authenticator;
  context.memoryUser.owner = authenticator?.owner;
  const access = definition.checksTokenInHandler ? undefined : await authenticator?.access();
  try {
    // Unknown parameters are refused under /v1. Routes outside it serve browsers and other programs' clients, which add
    // their own.
    const strict = definition.query !== undefined || definition.path.startsWith("/v1/");
    const call: Call<Record<string, unknown>, Record<string, unknown>> = {
      context,
      request,
      stream,
      params: definition.params ? validate(definition.params, params, "parameter") : {},
      query: strict ? validateQuery(definition.query ?? NO_QUERY, new URL(request.url)) : {},
      ...(await parseBody(definition, state)),
      get authenticator(): Authenticator {
        if (!authenticator) throw new Error("This route takes no owner's token");
        return authenticator;
      },
      get access(): Access {
        if (!access) throw new Error("This route has not checked an owner's token");
        return authenticator?.found ?? access;
      },
    };
    const { result, replayed } = await withRecount(definition, state, () => handleOnce(definition, call));
    const headers: Record<string, string> = replayed ? { "idempotent-replayed": "true" } : {};
    return result instanceof Response ? result : json(result, Number(Object.keys(definition.responses)[0]), headers);
  } catch (error) {
    // With `checksTokenInHandler`, the request may have failed before its token was checked. Check it now: if the token
    // is refused, that error is thrown instead, and the caller does not learn what else was wrong.
    if (error instanceof ApiError && error.code !== "UNAUTHORIZED" && error.code !== "UNAVAILABLE")
      await authenticator?.access();
    throw error;
  }
}

import { Hono } from "hono";
import { cors } from "hono/cors";
import { ApiError, NO_ROUTE } from "../../protocol/errors.js";
import type { RequestState } from "./request-state.js";
import { asApiError, errorResponse } from "./responses.js";
import type { Route } from "./route.js";
import { serveRoute } from "./serve.js";

/** Hono only matches paths and answers CORS. Each request's state is passed where Hono expects its bindings. */
export function createRouter(routes: readonly Route[]): Hono<{ Bindings: RequestState }> {
  // Hono would decode the path before matching, and its patterns do not match across U+2028. So it is given the encoded
  // path. It still decodes each parameter, once.
  const getPath = (request: Request): string => new URL(request.url).pathname.replace(/(?<=.)\/$/, "");
  const router = new Hono<{ Bindings: RequestState }>({ getPath });
  // Any origin may call. That is safe because a browser never adds a bearer token by itself, as it would a cookie.
  const exposeHeaders = ["content-range", "etag", "idempotent-replayed", "retry-after", "x-request-id"];
  router.use("/v1/*", cors({ exposeHeaders, maxAge: 86_400 }));
  const answer = async (state: RequestState, work: () => Promise<Response>): Promise<Response> => {
    try {
      return await work();
    } catch (error) {
      state.error = asApiError(error);
      return errorResponse(state.error, state.context.id);
    }
  };
  for (const route of routes) {
    const path = route.path.replace(/\{(\w+)\+\}/, ":$1{.+}").replace(/\{(\w+)\}/g, ":$1");
    router.on(route.method, path, ({ env: state, req }) => {
      state.route = route.path;
      return answer(state, () => serveRoute(route, state, req.param()));
    });
  }
  router.notFound(({ env: state, req }) =>
    answer(state, () => {
      const hint = "GET /openapi.json lists the routes. A session id in a path must be percent-encoded.";
      throw new ApiError("NOT_FOUND", `${NO_ROUTE} for ${req.method} at this path`, { hint });
    }),
  );
  return router;
}

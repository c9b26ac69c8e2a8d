import { Hono } from "hono";
import { cors } from "hono/cors";
import { ApiError, ERROR_STATUS } from "../protocol/errors.js";
import { RequestBody } from "./http/body.js";
import { asApiError, errorResponse } from "./http/responses.js";
import { type Exchange, serveRoute } from "./http/serve.js";
import { publicOwnerId } from "./owners/owners.js";
import { createContext, describeFailure } from "./platform/context.js";
import { MemoryBudget } from "./platform/memory.js";
import type { Platform } from "./platform/platform.js";
import type { Env } from "./platform/settings.js";
import { ROUTES } from "./routes/index.js";
import { sweep } from "./sweep/sweep.js";

/** A request's state, which Hono carries where it would carry bindings. */
interface Served extends Exchange {
  route?: string;
  error?: ApiError;
}

export interface Worker {
  fetch(request: Request, env: Env, execution: Pick<ExecutionContext, "waitUntil">): Promise<Response>;
  scheduled(controller: unknown, env: Env, execution: Pick<ExecutionContext, "waitUntil">): Promise<void>;
}

function createRouter(): Hono<{ Bindings: Served }> {
  // Hono would match the decoded path, where its patterns stop at U+2028. Parameters are still decoded, once.
  const getPath = (request: Request): string => new URL(request.url).pathname.replace(/(?<=.)\/$/, "");
  const router = new Hono<{ Bindings: Served }>({ getPath });
  // Any origin may call: a token is never sent for the caller by its browser, as a cookie would be.
  const exposeHeaders = ["content-range", "etag", "idempotent-replayed", "retry-after", "x-request-id"];
  router.use("/v1/*", cors({ exposeHeaders, maxAge: 86_400 }));
  const answer = async (served: Served, work: () => Promise<Response>): Promise<Response> => {
    try {
      return await work();
    } catch (error) {
      served.error = asApiError(error);
      return errorResponse(served.error, served.context.id);
    }
  };
  for (const route of ROUTES) {
    const path = route.path.replace(/\{(\w+)\+\}/, ":$1{.+}").replace(/\{(\w+)\}/g, ":$1");
    router.on(route.method, path, ({ env: served, req }) => {
      served.route = route.path;
      return answer(served, () => serveRoute(route, served, req.param()));
    });
  }
  router.notFound(({ env: served, req }) =>
    answer(served, () => {
      const hint = "GET /openapi.json lists the routes. A session id in a path must be percent-encoded.";
      throw new ApiError("NOT_FOUND", `There is no route for ${req.method} at this path`, { hint });
    }),
  );
  return router;
}

export function createWorker(platform: Platform): Worker {
  const memory = new MemoryBudget(platform);
  const router = createRouter();
  return {
    async fetch(request, env, execution) {
      const startedAt = platform.now();
      const context = createContext(platform, memory, env, execution);
      const served: Served = { context, request, stream: new RequestBody(request) };
      const response = await router.fetch(request, served);
      await served.stream.close();
      response.headers.set("x-request-id", context.id);
      const { error } = served;
      const access = served.authenticator?.found;
      // The route's pattern stands for the path, and the code for the message: either might hold what a client put there.
      platform.log({
        event: "request",
        requestId: context.id,
        method: request.method,
        route: served.route ?? null,
        status: response.status,
        code: error?.code,
        cause: error && ERROR_STATUS[error.code] >= 500 ? describeFailure(error) : undefined,
        owner: access && publicOwnerId(access.owner),
        tokenId: access?.token.id,
        ms: platform.now() - startedAt,
        queries: context.db.calls,
        failedGuards: context.db.failedGuards.size > 0 ? [...context.db.failedGuards] : undefined,
        objectCalls: context.spent.objectCalls,
      });
      return response;
    },

    async scheduled(_controller, env, execution) {
      await sweep(createContext(platform, memory, env, execution), { eager: false });
    },
  };
}

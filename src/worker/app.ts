import { ERROR_STATUS } from "../protocol/errors.js";
import { RequestBody } from "./http/body.js";
import type { RequestState } from "./http/request-state.js";
import { createRouter } from "./http/router.js";
import { publicOwnerId } from "./owners/owners.js";
import { createContext, createIsolate, describeFailure } from "./platform/context.js";
import type { Platform } from "./platform/platform.js";
import type { Env } from "./platform/settings.js";
import { ROUTES } from "./routes/index.js";
import { runCron } from "./sweep/databases.js";

export interface Worker {
  fetch(request: Request, env: Env, execution: Pick<ExecutionContext, "waitUntil">): Promise<Response>;
  scheduled(controller: unknown, env: Env, execution: Pick<ExecutionContext, "waitUntil">): Promise<void>;
}

export function createWorker(platform: Platform): Worker {
  const isolate = createIsolate(platform);
  const router = createRouter(ROUTES);
  return {
    async fetch(request, env, execution) {
      const startedAt = platform.now();
      const context = createContext(platform, isolate, env, execution);
      request.signal.addEventListener("abort", () => isolate.memory.abandon(context.memoryUser));
      const state: RequestState = { context, request, stream: new RequestBody(request) };
      const response = await router.fetch(request, state);
      await state.stream.close();
      response.headers.set("x-request-id", context.id);
      // The CLI orders its queue by this. `Date` has only whole seconds, and a local server does not send it.
      response.headers.set("x-server-time", String(platform.now()));
      const { error } = state;
      const access = state.authenticator?.found;
      // The log has the route's pattern rather than the path, and the error's code rather than its message, because a
      // path or a message can contain a client's data.
      platform.log({
        event: "request",
        requestId: context.id,
        method: request.method,
        route: state.route ?? null,
        status: response.status,
        code: error?.code,
        cause: error && ERROR_STATUS[error.code] >= 500 ? describeFailure(error) : undefined,
        owner: access && publicOwnerId(access.owner),
        tokenId: access?.token.id,
        database: context.db.number > 1 ? context.db.number : undefined,
        ms: platform.now() - startedAt,
        queries: context.db.calls,
        failedGuards: context.db.failedGuards.size > 0 ? [...context.db.failedGuards] : undefined,
        objectCalls: context.spent.objectCalls,
      });
      return response;
    },

    async scheduled(_controller, env, execution) {
      await runCron(createContext(platform, isolate, env, execution));
    },
  };
}

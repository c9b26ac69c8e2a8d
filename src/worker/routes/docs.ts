import { ApiError } from "../../protocol/errors.js";
import { type Route, route } from "../http/route.js";

/** A token may be typed into this page, so it can reach no other origin. Swagger UI styles its elements inline. */
const POLICY = [
  "default-src 'self'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

const FILES = [
  ["/docs", "index.html", "text/html", "Browse and try the API"],
  ["/docs/start.js", "start.js", "text/javascript", "Get the API page's script"],
  ["/docs/swagger-ui-bundle.js", "swagger-ui-bundle.js", "text/javascript", "Get Swagger UI"],
  ["/docs/swagger-ui.css", "swagger-ui.css", "text/css", "Get Swagger UI's styles"],
] as const;

export const docsRoutes: Route[] = FILES.map(([path, file, type, summary]) =>
  route({
    method: "get",
    path,
    tag: "Service",
    summary,
    auth: "none",
    responses: { 200: { description: "The file", type } },
    errors: ["NOT_FOUND"],
    async handle({ context, request }) {
      const found = await context.env.ASSETS?.fetch(new URL(`/docs/${file}`, request.url));
      if (!found?.ok) throw new ApiError("NOT_FOUND", "The API page has not been built. Run `npm run build`.");
      return new Response(found.body, {
        headers: {
          "content-type": `${type}; charset=utf-8`,
          "content-security-policy": POLICY,
          "x-content-type-options": "nosniff",
          "cache-control": "public, max-age=3600",
        },
      });
    },
  }),
);

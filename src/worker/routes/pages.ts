import { ApiError } from "../../protocol/errors.js";
import { type Route, route } from "../http/route.js";

/** The page shows text that agents stored. Even if some were taken for markup, it could run nothing and send nothing. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  // The files keep their names from one release to the next, so a browser asks each time whether they changed.
  "cache-control": "no-cache",
};

function asset(path: string, file: string, type: string, summary: string): Route {
  return route({
    method: "get",
    path,
    tag: "Timeline page",
    summary,
    auth: "none",
    responses: { 200: { description: "The file", type }, 304: { description: "It has not changed" } },
    errors: ["NOT_FOUND"],
    async handle({ context, request }) {
      const etag = request.headers.get("if-none-match");
      const found = await context.env.ASSETS?.fetch(new URL(file, request.url), {
        headers: etag ? { "if-none-match": etag } : {},
      });
      if (found?.status !== 200 && found?.status !== 304) {
        const hint = "Run `npm run build`, then start or deploy the service again.";
        throw new ApiError("NOT_FOUND", "The timeline page is not among this service's assets", { hint });
      }
      const response = new Response(found.body, found);
      for (const [name, value] of Object.entries(HEADERS)) response.headers.set(name, value);
      return response;
    },
  });
}

export const pageRoutes: Route[] = [
  asset("/", "/index.html", "text/html", "Open the timeline page"),
  asset("/timeline.js", "/timeline.js", "text/javascript", "Get the page's script"),
  asset("/timeline.css", "/timeline.css", "text/css", "Get the page's styles"),
  asset("/icon.svg", "/icon.svg", "image/svg+xml", "Get the page's icon"),
];

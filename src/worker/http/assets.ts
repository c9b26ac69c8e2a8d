import { ApiError } from "../../protocol/errors.js";
import { type Route, route } from "./route.js";

/** A web page, whose files are among the service's static assets. */
export interface Page {
  tag: string;
  /** The directives of its content security policy. */
  policy: string[];
  files: [path: string, file: string, type: string, summary: string][];
}

export function assetRoutes({ tag, policy, files }: Page): Route[] {
  const headers = {
    "content-security-policy": policy.join("; "),
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    // The files keep their names from one release to the next, so a browser asks each time whether they changed.
    "cache-control": "no-cache",
  };
  return files.map(([path, file, type, summary]) =>
    route({
      method: "get",
      path,
      tag,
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
          throw new ApiError("NOT_FOUND", `${file} is not among this service's assets`, { hint });
        }
        const response = new Response(found.body, found);
        response.headers.set("content-type", `${type}; charset=utf-8`);
        for (const [name, value] of Object.entries(headers)) response.headers.set(name, value);
        return response;
      },
    }),
  );
}

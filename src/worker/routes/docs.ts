import { assetRoutes } from "../http/assets.js";
import type { Route } from "../http/route.js";

/** A token may be typed into this page, so it can reach no other origin. Swagger UI styles its elements inline. */
const POLICY = [
  "default-src 'self'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
];

export const docsRoutes: Route[] = assetRoutes({
  tag: "Service",
  policy: POLICY,
  files: [
    ["/docs", "/docs/index.html", "text/html", "Browse and try the API"],
    ["/docs/start.js", "/docs/start.js", "text/javascript", "Get the API page's script"],
    ["/docs/swagger-ui-bundle.js", "/docs/swagger-ui-bundle.js", "text/javascript", "Get Swagger UI"],
    ["/docs/swagger-ui.css", "/docs/swagger-ui.css", "text/css", "Get Swagger UI's styles"],
  ],
});

import { assetRoutes } from "../http/assets.js";
import type { Route } from "../http/route.js";

/**
 * The page shows text that agents stored. Under this policy, even text that was mistaken for markup could run no script
 * and reach no other origin.
 */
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
];

export const pageRoutes: Route[] = assetRoutes({
  tag: "Timeline page",
  policy: POLICY,
  files: [
    ["/", "/index.html", "text/html", "Open the timeline page"],
    ["/timeline.js", "/timeline.js", "text/javascript", "Get the page's script"],
    ["/timeline.css", "/timeline.css", "text/css", "Get the page's styles"],
    ["/icon.svg", "/icon.svg", "image/svg+xml", "Get the page's icon"],
  ],
});

import { useServer } from "../harness/server.js";

const server = useServer();

it.each([
  ["/", "text/html"],
  ["/timeline.js", "text/javascript"],
  ["/docs", "text/html"],
  ["/docs/start.js", "text/javascript"],
])("serves %s as %s under a policy, and never stale", async (path, type) => {
  const { headers } = await server.client().send("GET", path);
  expect(Object.fromEntries(headers)).toMatchObject({
    "content-type": `${type}; charset=utf-8`,
    "content-security-policy": expect.stringContaining("frame-ancestors 'none'"),
    "cache-control": "no-cache",
    "referrer-policy": "no-referrer",
  });
});

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Cairn } from "../../../src/client/index.js";
import { LIMITS } from "../../../src/protocol/limits.js";
import { useServer } from "../../harness/server.js";
import { clientsOf, listen } from "../support.js";

const EDGE = { server: "cloudflare", "cf-ray": "8f00000000000000-LHR" };

describe("a reply that is not Cairn's", () => {
  const failureOf = (status, body, headers) => {
    const fetch = async () => new Response(body, { status, headers });
    return new Cairn({ token: "t", retries: 0, fetch }).me().catch((error) => error);
  };

  test.each([
    [403, "error code: 1010", "BAD_RESPONSE", "(its error 1010)", "User-Agent"],
    [503, '<span class="cf-error-code">1102</span>', "UNAVAILABLE", "(its error 1102)", "CPU"],
    [429, '{"error_code": 1015}', "RATE_LIMITED", "(its error 1015)", "rate limiting"],
    [404, "<h1>There is nothing here yet</h1>", "BAD_RESPONSE", "", "No Worker"],
    [414, "<h1>414 Request-URI Too Large</h1>", "TOO_LARGE", "", "URL"],
  ])("names Cloudflare for %i %s", async (status, body, code, number, hint) => {
    expect(await failureOf(status, body, EDGE)).toMatchObject({
      code,
      message: expect.stringContaining(`by Cloudflare itself${number && ` ${number}`}, not by Cairn`),
      hint: expect.stringContaining(hint),
      details: { ray: EDGE["cf-ray"] },
    });
  });

  test("does not blame Cloudflare for another proxy's error, or for Cairn's own that it passed on", async () => {
    expect((await failureOf(502, "Bad gateway", {})).message).toMatch(/502, but not by Cairn$/);
    const error = { code: "FORBIDDEN", message: "No", requestId: "req_1" };
    expect(await failureOf(403, JSON.stringify({ error }), EDGE)).toMatchObject(error);
  });

  test("is named by the Python example, which does not send urllib's own User-Agent", async () => {
    const agents = [];
    const url = await listen((request, response) => {
      agents.push(request.headers["user-agent"]);
      response.writeHead(403, EDGE).end("error code: 1020");
    });
    const env = { PATH: process.env.PATH, CAIRN_URL: url, CAIRN_TOKEN: "t" };
    const { stderr } = await promisify(execFile)("python3", ["examples/plain_http.py"], { env }).catch(
      (error) => error,
    );
    expect(stderr).toContain("Cloudflare itself answered with 403: 'error code: 1020'");
    expect(agents).toEqual(["cairn-example"]);
  });
});

describe("the length of a URL", () => {
  const server = useServer();

  test("stays within the limit when many parts with long names are loaded or compared", async () => {
    const connect = await clientsOf(server);
    const names = Array.from({ length: 12 }, (_, index) => `${index}${"語".repeat(200)}`);
    const parts = Object.fromEntries(names.map((name) => [name, "text"]));
    const cairn = connect();
    const first = await connect()
      .session("run")
      .save({ ...parts, other: 1 });
    expect((await cairn.session("run").load({ parts: names })).parts).toEqual(parts);
    await cairn.checkpoints.diff(first.id, first.id, { part: names });
    expect(Math.max(...cairn.traffic.map(({ url }) => url.length))).toBeLessThan(LIMITS.urlBytes);
  });

  test.each(["x".repeat(16_000), "'".repeat(6000)])("is refused before sending, by filter %#'s name", async (text) => {
    const cairn = (await clientsOf(server))();
    const listing = cairn.checkpoints.list({ session: "run", metadata: { text } }).page();
    await expect(listing).rejects.toMatchObject({ code: "TOO_LARGE", hint: expect.stringContaining("its metadata") });
    expect(cairn.traffic).toEqual([]);
  });
});

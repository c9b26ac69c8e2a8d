import { getEventListeners } from "node:events";
import { Readable } from "node:stream";
import { inspect } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Cairn, CairnHttpError, CairnNetworkError, CairnTimeoutError } from "../../../src/client/index.js";
import { MIB } from "../../../src/protocol/limits.js";
import { useServer } from "../../harness/server.js";
import { clientsOf, cuttingProxy, forNext, hashOf, listen, loseAnswer, noise } from "../support.js";

const server = useServer();
const failure = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );
const hashOfStream = async (stream) => hashOf(new Uint8Array(await new Response(stream).arrayBuffer()));

describe("retries", () => {
  test("an answer lost after the commit gives exactly one checkpoint", async () => {
    const cairn = (await clientsOf(server))();
    const session = cairn.session("run");
    await session.load();
    forNext(1, cairn, loseAnswer);
    const saved = await session.save({ state: 1 });
    expect(await cairn.checkpoints.list().toArray()).toEqual([saved]);
  });

  /** The times of the attempts, on a fake clock, when every answer is this one. */
  async function attempts(status, headers = {}) {
    vi.useFakeTimers({ now: 0 });
    onTestFinished(() => void vi.useRealTimers());
    const times = [];
    const fetch = async () => {
      times.push(Date.now());
      return new Response(null, { status, headers });
    };
    const error = failure(new Cairn({ url: server.url, fetch }).usage());
    await vi.runAllTimersAsync();
    return { error: await error, waits: times.slice(1).map((time, i) => time - times[i]) };
  }

  test("waits grow, differ between clients, and end after five retries", async () => {
    const [one, other] = [await attempts(502), await attempts(502)];
    expect(one.error).toMatchObject({ code: "UNAVAILABLE", status: 502 });
    expect(one.waits).toHaveLength(5);
    expect(one.waits[4]).toBeGreaterThan(one.waits[0]);
    expect(one.waits).not.toEqual(other.waits);
  });

  test.each([429, 503])("Retry-After on a %i is honoured", async (status) => {
    const { waits } = await attempts(status, { "retry-after": "20" });
    expect(waits.map((wait) => wait >= 20_000)).toEqual(Array(5).fill(true));
  });

  test("Retry-After may be a date, and one of over a minute is left to the caller", async () => {
    const { waits } = await attempts(503, { "retry-after": new Date(30_000).toUTCString() });
    expect(waits[0]).toBeGreaterThanOrEqual(30_000);
    expect(await attempts(429, { "retry-after": "3600" })).toMatchObject({
      waits: [],
      error: { retryAfterSeconds: 3600 },
    });
  });
});

describe("errors", () => {
  test("an HTTP error carries the server's code and request id, and is not retried", async () => {
    const cairn = (await clientsOf(server))();
    const error = await failure(cairn.session("run").save({}, { expectedhead: null }));
    expect(error).toBeInstanceOf(CairnHttpError);
    expect(error).toMatchObject({ code: "BAD_REQUEST", status: 400, requestId: expect.stringMatching(/./) });
    expect(error.message).toContain("expectedhead");
    expect(cairn.traffic).toHaveLength(1);
  });

  test("a broken connection and a silent server are told apart", async () => {
    const broken = new Cairn({ url: await listen((request) => request.socket.destroy()), retries: 0 });
    expect(await failure(broken.usage())).toBeInstanceOf(CairnNetworkError);
    for (const handler of [() => {}, (_, response) => response.write("{")]) {
      const error = await failure(new Cairn({ url: await listen(handler), retries: 0, timeoutMs: 100 }).usage());
      expect(error).toBeInstanceOf(CairnTimeoutError);
      expect(error).toMatchObject({ code: "TIMEOUT", status: 0 });
    }
  });

  test("an abort ends a request, and a wait, with its reason", async () => {
    for (const respond of [() => {}, (response) => response.writeHead(503, { "retry-after": "50" }).end()]) {
      const controller = new AbortController();
      const url = await listen((_, response) => {
        respond(response);
        setTimeout(() => controller.abort("enough"), 50);
      });
      expect(await failure(new Cairn({ url }).usage({ signal: controller.signal }))).toBe("enough");
    }
  });

  test("a long-lived signal collects no listeners", async () => {
    const { signal } = new AbortController();
    const session = (await clientsOf(server))().session("run");
    await session.save({ state: 1 }, { signal });
    await session.load({ signal });
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  test.each([
    ["a redirect", 301],
    ["a login page", 200],
    ["another site's 404", 404],
  ])("%s passes neither for a save nor for an empty session", async (_, status) => {
    const url = await listen((_, response) => response.writeHead(status, { location: "/" }).end("<html>"));
    const session = new Cairn({ url }).session("run");
    await expect(session.save({ state: 1 })).rejects.toMatchObject({ code: "BAD_RESPONSE", status });
    await expect(session.load()).rejects.toMatchObject({ code: "BAD_RESPONSE", status });
  });

  test.each(["", ".", "..", "\ud83d", undefined])(
    "the name %j is refused before it can address something else",
    async (name) => {
      const fetch = vi.fn();
      await expect(new Cairn({ fetch }).sessions.delete(name)).rejects.toMatchObject({ code: "BAD_REQUEST" });
      expect(fetch).not.toHaveBeenCalled();
    },
  );

  test("the token shows neither in a logged client nor in the error for a malformed one", () => {
    expect(inspect(new Cairn({ token: "hunter2" }).session("run"), { depth: null })).not.toContain("hunter2");
    expect(() => new Cairn({ token: "hunter2\nx" })).toThrow(/^The token has a character(?!.*hunter2)/);
  });
});

describe("large parts", () => {
  const large = noise(9 * MIB);

  test("a stream goes up in pieces and comes down checked, with progress both ways", async () => {
    const connect = await clientsOf(server);
    const [up, down] = [[], []];
    const file = Readable.from([large.subarray(0, 5), large.subarray(5)]);
    await connect()
      .session("run")
      .save({ file, blob: new Blob([]), state: 1 }, { onProgress: (at) => up.push(at) });
    expect(up.filter(({ part }) => part === "file").map(({ bytes }) => bytes)).toEqual([0, 8 * MIB, 9 * MIB]);

    const session = connect().session("run");
    expect((await session.load({ parts: ["state", "blob"] })).parts).toEqual({ state: 1, blob: new Uint8Array(0) });
    expect(await hashOfStream(await session.stream("file", { onProgress: (at) => down.push(at) }))).toBe(hashOf(large));
    expect(down.at(-1)).toEqual({ part: "file", bytes: 9 * MIB, total: 9 * MIB });
    await expect(session.stream("missing")).rejects.toMatchObject({ code: "NOT_FOUND" });
  });

  test("a change too large to inline still travels alone, in both directions", async () => {
    const connect = await clientsOf(server);
    const [writer, reader] = [connect(), connect()];
    const total = (client, field) => client.traffic.splice(0).reduce((sum, entry) => sum + entry[field], 0);
    const session = writer.session("run");
    const move = async (file) => {
      await session.save({ file });
      expect(hashOf((await reader.session("run").load()).parts.file)).toBe(hashOf(file));
      return [total(writer, "sent"), total(reader, "received")].map((bytes) => Math.round(bytes / MIB));
    };
    await move(large.subarray(0, MIB));
    expect(await move(large.subarray(0, 6 * MIB))).toEqual([5, 5]);
    expect(await move(noise(7 * MIB, "unrelated"))).toEqual([7, 7]);
  });

  test.each([
    ["breaks", (response) => response.destroy()],
    ["stalls", () => {}],
  ])("a download that %s goes on from where it stopped", async (how, end) => {
    const cairn = (await clientsOf(server))();
    const file = noise(50_000);
    const { id } = await cairn.session("run").save({ file });
    const ranges = [];
    const url = await cuttingProxy(server.url, 30_000, end, ranges);
    const far = new Cairn({ url, token: cairn.token, timeoutMs: how === "stalls" ? 500 : undefined });
    expect(hashOf(await far.checkpoints.readPart(id, "file"))).toBe(hashOf(file));
    expect(ranges.at(-1)).toMatch(/^bytes=[1-9]\d*-$/);
  });

  test("a source that fails or hangs saves nothing, and holds up no later save", async () => {
    const session = (await clientsOf(server))().session("run");
    const first = session.save({ n: 1 });
    const file = new Readable().destroy(new Error("The disk is gone"));
    await expect(session.save({ file })).rejects.toThrow("The disk is gone");
    const hanging = session.save({ file: new ReadableStream() }, { signal: AbortSignal.timeout(20) });
    await expect(hanging).rejects.toMatchObject({ name: "TimeoutError" });
    expect((await session.save({ n: 2 })).parent).toBe((await first).id);
  });

  test("a range gives just those bytes", async () => {
    const cairn = (await clientsOf(server))();
    const { id } = await cairn.session("run").save({ text: "0123456789" });
    const read = async (range) => Buffer.from(await cairn.checkpoints.readPart(id, "text", range)).toString();
    const ranges = [{ offset: 2, length: 3 }, { offset: 7 }, { offset: 8, length: 50 }, { length: 1 }, { length: 0 }];
    expect(await Promise.all(ranges.map(read))).toEqual(["234", "789", "89", "0", ""]);
  });

  test("bytes that were changed on the way are never returned", async () => {
    const connect = await clientsOf(server);
    await connect().session("run").save({ text: "aaaaaaaaaaaa" });
    const cairn = connect();
    cairn.wrap = async (send) => {
      const response = await send();
      const text = (await response.text()).replace("YWFhYWFh", "YWFhYWFi").replace("aaaaaaaaaaaa", "aaaaaaaaaaab");
      return new Response(text, response);
    };
    await expect(cairn.session("run").load()).rejects.toMatchObject({ code: "DATA_CORRUPT" });
    await expect(hashOfStream(await cairn.session("run").stream("text"))).rejects.toMatchObject({
      code: "DATA_CORRUPT",
    });
  });

  test("an upload that was changed on the way is sent again", async () => {
    const cairn = (await clientsOf(server))();
    forNext(1, cairn, (send) => send({ body: noise(10, "other") }));
    expect((await cairn.uploads.create(noise(10))).sha256).toBe(hashOf(noise(10)));
  });
});

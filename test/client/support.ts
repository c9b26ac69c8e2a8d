import { createHash } from "node:crypto";
import { createServer, request } from "node:http";
import { onTestFinished } from "vitest";
import { Cairn } from "../../src/client/index.js";

export const hashOf = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** Bytes that do not compress, the same for the same seed. */
export const noise = (size, seed = "") =>
  new Uint8Array(createHash("shake128", { outputLength: size }).update(seed).digest());

export const messages = (count, from = 0) =>
  Array.from({ length: count }, (_, i) => ({
    role: "user",
    content: Buffer.from(noise(500, `${from + i}`)).toString("hex"),
  }));

/**
 * Clients of a new owner. Each has a cache of its own, like a new process, and records its `traffic`.
 * Its `wrap`, while set, stands between it and the server.
 */
export async function clientsOf(server) {
  const { token } = await server.newOwner();
  return (options = {}) => {
    const traffic = [];
    const client = new Cairn({
      url: server.url,
      token,
      fetch: async (url, init) => {
        const entry = {
          method: init.method,
          url,
          headers: init.headers,
          body: init.body,
          sent: init.body?.length ?? 0,
        };
        traffic.push(entry);
        const send = (changes = {}) => fetch(url, { ...init, ...changes });
        const response = await (client.wrap ? client.wrap(send, entry) : send());
        const body = await response.arrayBuffer();
        Object.assign(entry, { status: response.status, received: body.byteLength });
        return new Response(body, response);
      },
      ...options,
    });
    return Object.assign(client, { traffic, token });
  };
}

/** Makes `wrap` apply to the client's next requests only. */
export function forNext(count, client, wrap) {
  let left = count;
  client.wrap = (send, entry) => (left-- > 0 ? wrap(send, entry) : send());
}

export async function loseAnswer(send) {
  await (await send()).arrayBuffer();
  throw new TypeError("fetch failed");
}

/** An HTTP server on loopback that lasts as long as the test. */
export async function listen(handler) {
  const server = createServer(handler);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** A proxy to `target` that sends at most `most` bytes of an answer, and then calls `end` with it. */
export function cuttingProxy(target, most, end, seen = []) {
  return listen((incoming, outgoing) => {
    seen.push(incoming.headers.range);
    const forwarded = request(target + incoming.url, { method: incoming.method, headers: incoming.headers });
    forwarded.on("response", async (answer) => {
      const body = Buffer.concat(await answer.toArray());
      outgoing.writeHead(answer.statusCode, answer.headers);
      if (body.length <= most) outgoing.end(body);
      else outgoing.write(body.subarray(0, most), () => end(outgoing));
    });
    incoming.pipe(forwarded);
  });
}

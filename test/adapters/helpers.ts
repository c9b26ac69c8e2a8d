import { useServer } from "../harness/server.js";

/** The real Worker for a test file. `connect` gives the options of a new, empty owner. */
export function useOwners() {
  const server = useServer();
  return {
    server,
    connect: async () => ({ url: server.url, token: (await server.newOwner()).token }),
  };
}

/** A `fetch` that notes what passes through it. `around` may delay a request, fail it, or lose its answer. */
export function tap(around = (_request, send) => send()) {
  const requests = [];
  return {
    requests,
    sent: () => requests.reduce((sum, request) => sum + request.body.length, 0),
    received: () => requests.reduce((sum, request) => sum + request.received, 0),
    reset: () => requests.splice(0),
    fetch: async (url, init) => {
      const request = {
        line: `${init.method} ${new URL(url).pathname}`,
        body: Buffer.from(init.body ?? ""),
        received: 0,
      };
      requests.push(request);
      const response = await around(request, () => fetch(url, init));
      request.received = (await response.clone().arrayBuffer()).byteLength;
      return response;
    },
  };
}

/** Fails each distinct write once before it is sent and once after it has taken effect. */
export function flaky() {
  const attempts = new Map();
  return tap(async ({ line, body }, send) => {
    if (!line.startsWith("POST")) return send();
    const attempt = (attempts.get(body.toString()) ?? 0) + 1;
    attempts.set(body.toString(), attempt);
    if (attempt === 1) return new Response("busy", { status: 503 });
    const response = await send();
    if (attempt === 2) throw new TypeError("fetch failed");
    return response;
  });
}

/** Seeded text that neither repeats nor compresses away. */
export function prose(seed, length) {
  let state = seed + 1;
  let text = "";
  while (text.length < length) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    text += `${(state >>> 8).toString(36)} `;
  }
  return text.slice(0, length);
}

export async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

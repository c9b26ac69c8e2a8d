import { request } from "node:http";
import { checkResponse } from "./contract.js";

// No connection is kept: on a busy machine, workerd may close one as idle just as a request is sent on it.

async function byFetch(url: URL, { method, headers }, body) {
  const response = await fetch(url, { method, headers: { connection: "close", ...headers }, body, duplex: "half" });
  return { status: response.status, headers: response.headers, bytes: Buffer.from(await response.arrayBuffer()) };
}

/** For the many small requests, on which `fetch` would spend as long as the Worker. */
async function quickly(url: URL, { method, headers }, body?: string) {
  const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
  const answer = await new Promise((resolve, reject) => {
    request(url, { method, headers: { ...length, ...headers }, agent: false }, resolve)
      .on("error", reject)
      .end(body);
  });
  const bytes = Buffer.concat(await answer.toArray());
  return { status: answer.statusCode, headers: new Headers(answer.headers), bytes };
}

/** Plain HTTP with one token. Bytes, text, forms and streams are sent as they are; any other body as JSON. */
export function httpClient(url: () => string, token?: string) {
  async function send(method: string, path: string, body?: unknown, headers = {}) {
    const raw =
      body === undefined ||
      typeof body === "string" ||
      [Uint8Array, FormData, ReadableStream].some((type) => body instanceof type);
    const target = new URL(url() + path);
    const content = raw ? body : JSON.stringify(body);
    const isSmall = content === undefined || (!raw && content.length < 16_000);
    const init = {
      method,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(!raw && { "content-type": "application/json" }),
        ...headers,
      },
    };
    const response = await (isSmall ? quickly : byFetch)(target, init, content);
    const { bytes } = response;
    checkResponse(method, target.href, response.status, response.headers, bytes);
    return {
      status: response.status,
      headers: response.headers,
      bytes,
      get text() {
        return bytes.toString();
      },
      get body() {
        return JSON.parse(bytes.toString());
      },
    };
  }

  /** Like `send`, but it must succeed. */
  async function must(method: string, path: string, body?: unknown, headers = {}) {
    const response = await send(method, path, body, headers);
    if (response.status >= 300) throw new Error(`${method} ${path.slice(0, 200)}: ${response.status} ${response.text}`);
    return response;
  }

  const ok = async (method: string, path: string, body?: unknown, headers = {}) =>
    (await must(method, path, body, headers)).body;
  return {
    token,
    send,
    /** The JSON of a request that must succeed. */
    ok,
    save: (body: unknown, headers = {}) => ok("POST", "/v1/checkpoints", body, headers),
    upload: async (bytes: Uint8Array | string) => (await ok("POST", "/v1/uploads", bytes)).id,
    /** The bytes of a part. */
    part: async (id: string, name: string) =>
      (await must("GET", `/v1/checkpoints/${id}/parts/${encodeURIComponent(name)}`)).bytes,
    /** Every item of a list. */
    async list(path: string) {
      const items = [];
      for (let cursor = ""; cursor !== null; ) {
        const page = await ok("GET", cursor ? `${path}${path.includes("?") ? "&" : "?"}cursor=${cursor}` : path);
        items.push(...page.items);
        cursor = page.nextCursor;
      }
      return items;
    },
  };
}

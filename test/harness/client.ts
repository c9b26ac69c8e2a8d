import { checkResponse } from "./contract.js";

/** Plain HTTP with one token. Bytes, text, forms and streams are sent as they are; any other body as JSON. */
export function httpClient(url: () => string, token?: string) {
  async function send(method: string, path: string, body?: unknown, headers = {}) {
    const raw =
      body === undefined ||
      typeof body === "string" ||
      [Uint8Array, FormData, ReadableStream].some((type) => body instanceof type);
    const response = await fetch(url() + path, {
      method,
      headers: {
        // On a busy machine, workerd may close a kept connection as idle just as a request is sent on it.
        connection: "close",
        ...(token && { authorization: `Bearer ${token}` }),
        ...(!raw && { "content-type": "application/json" }),
        ...headers,
      },
      body: raw ? body : JSON.stringify(body),
      duplex: "half",
    });
    const bytes = Buffer.from(await response.arrayBuffer());
    checkResponse(method, response.url, response.status, response.headers, bytes);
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

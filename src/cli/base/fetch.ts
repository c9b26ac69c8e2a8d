import type { IncomingMessage } from "node:http";
import { ReadableStream } from "node:stream/web";
import type { Fetch } from "../../client/index.js";
import { proxyFor } from "./proxy.js";

/**
 * The part of `fetch` that the SDK uses, built on `node:http`. Node's own `fetch` loads and compiles a second HTTP
 * stack in every process, which takes longer than all the rest of a short command. Redirects are not followed.
 */
export const nodeHttpFetch: Fetch = async (url, { method, headers, body, signal }) => {
  const { request } = await (url.startsWith("https:") ? import("node:https") : import("node:http"));
  const proxy = await proxyFor(url);
  const options = { agent: proxy?.agent, method, headers: { "user-agent": "cairn", ...headers }, signal };
  const answer = await new Promise<IncomingMessage>((resolve, reject) => {
    const fail = (error: Error): void =>
      reject(proxy ? new Error(`${error.message} (through the proxy ${proxy.host})`) : error);
    request(url, options, resolve).on("error", fail).end(body);
  });
  const status = answer.statusCode ?? 0;
  return {
    status,
    ok: status >= 200 && status < 300,
    headers: { get: (name) => answer.headers[name.toLowerCase()]?.toString() ?? null },
    body: ReadableStream.from(answer),
  };
};

import { LIMITS } from "../../protocol/limits.js";
import { localError } from "../base/errors.js";
import { plainJson } from "../json/writer.js";

function encode(text: string): string {
  try {
    return encodeURIComponent(text);
  } catch {
    throw localError("BAD_REQUEST", `${JSON.stringify(text)} is not well-formed Unicode`);
  }
}

/** A template tag that makes each value exactly one segment of the path. */
export function path(literals: TemplateStringsArray, ...names: string[]): string {
  const segments = names.map((name) => {
    // URL parsing removes these segments, so the request would reach a different route.
    if (typeof name !== "string" || name === "" || name === "." || name === "..") {
      throw localError("BAD_REQUEST", `${JSON.stringify(name)} is not a valid name or id`);
    }
    return encode(name);
  });
  return String.raw(literals, ...segments);
}

/**
 * A request's whole URL, within the length that Cloudflare accepts. A list of `part` names that does not fit is left
 * out: it only narrows an answer, which then covers every part. Anything else that does not fit is refused.
 */
export function requestUrl(address: string, query: object = {}): string {
  for (const sent of [query, { ...query, part: undefined }]) {
    // URL parsing escapes an apostrophe in a query, which `encodeURIComponent` does not.
    const url = address + queryString(sent).replaceAll("'", "%27");
    if (url.length <= LIMITS.urlBytes) return url;
  }
  const sizeOf = ([name, value]: [string, unknown]): number => (name === "part" ? 0 : queryString({ value }).length);
  const [longest] = Object.entries(query).sort((a, b) => sizeOf(b) - sizeOf(a));
  throw localError("TOO_LARGE", `The request's URL would be over the limit of ${LIMITS.urlBytes} bytes`, {
    hint: `Shorten ${longest ? `its ${longest[0]}` : "the names in it"}. A character outside ASCII takes up to 12 bytes there.`,
  });
}

/** Arrays repeat their parameter, dates go as ISO 8601 and objects as JSON. */
export function queryString(query: object = {}): string {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter((value) => value !== undefined)
      .map((value) => `${encode(name)}=${encode(queryText(name, value))}`),
  );
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

function queryText(name: string, value: unknown): string {
  if (value instanceof Date) return value.toISOString();
  // A filter that lost an undefined member would match more than its caller meant.
  return typeof value === "string" ? value : plainJson(value, name, { omitsUndefined: false });
}

/** The server's address without a final slash. A bare `localhost:8787` is understood. */
export function baseUrl(given: string): string {
  const text = given.trim();
  const local = /^(localhost|127\.[\d.]+|\[::1\])(:|\/|$)/i.test(text);
  try {
    const url = new URL(text.includes("://") ? text : `${local ? "http" : "https"}://${text}`);
    if (/^https?:$/.test(url.protocol) && !text.startsWith("/")) return url.origin + url.pathname.replace(/\/+$/, "");
  } catch {
    // Reported below, like any other address that cannot be used.
  }
  throw localError("BAD_REQUEST", `The url ${JSON.stringify(given)} is not an http or https address`);
}

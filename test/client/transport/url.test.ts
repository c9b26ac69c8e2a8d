import { expect, test } from "vitest";
import { baseUrl } from "../../../src/client/transport/url.js";

test.each([
  ["http://localhost:8787/", "http://localhost:8787"],
  [" localhost:8787\n", "http://localhost:8787"],
  ["cairn.example", "https://cairn.example"],
  ["https://example.test/cairn//", "https://example.test/cairn"],
])("the url %j is understood", (given, url) => expect(baseUrl(given)).toBe(url));

test.each(["", "/v1", "ftp://example.test", "not a url"])("the url %j is refused", (given) => {
  expect(() => baseUrl(given)).toThrow("is not an http or https address");
});

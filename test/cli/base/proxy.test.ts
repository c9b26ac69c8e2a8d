import { findProxy } from "../../../src/cli/base/proxy.js";

/** The proxy chosen for `url` by a process with only these variables. Nothing is sent. */
async function chosen(url, variables) {
  for (const name of Object.keys(process.env).filter((key) => /_proxy$/i.test(key))) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  return (await findProxy(new URL(url)))?.agent.proxy.href;
}

const PROXY = "http://proxy.test:3128/";
const SERVER = "https://cairn.acme.test/v1/me";

test.each([
  [SERVER, {}, undefined],
  [SERVER, { HTTPS_PROXY: PROXY }, PROXY],
  [SERVER, { https_proxy: PROXY, HTTPS_PROXY: "http://other.test" }, PROXY],
  [SERVER, { HTTPS_PROXY: "proxy.test:3128" }, PROXY],
  [SERVER, { HTTP_PROXY: PROXY, ALL_PROXY: "socks5://other.test" }, undefined],
  ["http://cairn.test", { HTTP_PROXY: PROXY }, PROXY],
  ["http://127.0.0.1:8787", { HTTP_PROXY: PROXY }, undefined],
  ["http://localhost:8787", { HTTP_PROXY: "socks5://other.test" }, undefined],
  ["http://127.0.0.1:8787", { HTTP_PROXY: "http://localhost:3128" }, "http://localhost:3128/"],
  ["http://127.0.0.1:8787", { HTTP_PROXY: "http://localhost:3128", no_proxy: "127.0.0.1:8787" }, undefined],
])("%s with %j goes through %s", async (url, variables, expected) => {
  expect(await chosen(url, variables)).toBe(expected);
});

test.each([
  ["*", undefined],
  ["cairn.acme.test", undefined],
  ["localhost, ACME.test", undefined],
  [".acme.test", undefined],
  ["*.acme.test:443", undefined],
  ["me.test,acme.test:8443", PROXY],
])("with NO_PROXY=%s the proxy is %s", async (NO_PROXY, expected) => {
  expect(await chosen(SERVER, { HTTPS_PROXY: PROXY, NO_PROXY })).toBe(expected);
});

test("a proxy that cannot be used is refused by its variable, without its password", async () => {
  await expect(chosen(SERVER, { HTTPS_PROXY: "socks5://me:secret@proxy.test" })).rejects.toThrow(
    /^HTTPS_PROXY must be an address like \S+$/,
  );
});

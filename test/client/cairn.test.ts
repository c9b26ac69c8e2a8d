import { afterEach, expect, test, vi } from "vitest";
import { Cairn } from "../../src/client/index.js";

afterEach(() => vi.unstubAllEnvs());

/** No test here sends a request. */
const fetch = () => expect.unreachable();
const clientOf = (host, options = {}) => new Cairn({ url: `http://${host}:8787`, token: "token", fetch, ...options });

test("a token may go over plain http to a loopback or private host", () => {
  const hosts = `localhost LOCALHOST. app.localhost 127.0.0.1 0x7f.1 0.0.0.0 [::1] 10.1.2.3 172.16.0.1 172.31.255.255
    192.168.1.1 100.64.0.1 [fd12::1] [fe80::1] [::ffff:10.0.0.1] cairn host.docker.internal cairn.ns.svc.cluster.local`;
  for (const host of hosts.split(/\s+/)) expect(() => clientOf(host), host).not.toThrow();
});

test("a token does not go over plain http to any other host", () => {
  const hosts = `cairn.example 203.0.113.7 3405803783 172.32.0.1 100.128.0.1 192.169.0.1 127.0.0.1.example 10.example
    localhost.example localhost@cairn.example local.example [2001:db8::1] [fd::1] [::ffff:203.0.113.7]`;
  for (const host of hosts.split(/\s+/)) expect(() => clientOf(host), host).toThrow("plain http");
  vi.stubEnv("CAIRN_URL", "HTTP://cairn.example");
  vi.stubEnv("CAIRN_TOKEN", "token");
  vi.stubEnv("CAIRN_ALLOW_HTTP", "0");
  expect(() => new Cairn()).toThrow("plain http");
});

test("plain http is allowed without a token, by the option and by CAIRN_ALLOW_HTTP", () => {
  expect(() => clientOf("cairn.example", { token: undefined })).not.toThrow();
  expect(() => clientOf("cairn.example", { allowHttp: true })).not.toThrow();
  vi.stubEnv("CAIRN_ALLOW_HTTP", "1");
  expect(() => clientOf("cairn.example")).not.toThrow();
  expect(() => clientOf("cairn.example", { allowHttp: false })).toThrow("plain http");
});

test("an unknown option is refused, and an undefined url or token takes its default", () => {
  expect(() => new Cairn({ baseUrl: "https://cairn.example" })).toThrow('no option "baseUrl"');
  expect(() => new Cairn("https://cairn.example")).toThrow("takes an object of options");
  expect(() => new Cairn().session("run", { nameSpace: "a" })).toThrow('no option "nameSpace"');
  expect(() => new Cairn().session({ id: "run" })).toThrow('no option "id"');
  expect(new Cairn({ url: undefined, token: undefined }).url).toBe("http://127.0.0.1:8787");
});

test.each([undefined, null, ""])("a session's name that is given as %j is refused", (missing) => {
  const cairn = new Cairn({ fetch });
  expect(() => cairn.session(missing)).toThrow("as its id");
  expect(() => cairn.session(missing, { namespace: "a" })).toThrow("as its id");
  expect(() => cairn.session("run", { parentSession: missing })).toThrow("as its parentSession");
  if (missing !== "") expect(() => cairn.session("run", { namespace: missing })).toThrow("as its namespace");
});

test("an undefined name does not widen a list or a token", async () => {
  const cairn = new Cairn({ fetch });
  expect(() => cairn.checkpoints.list({ session: undefined })).toThrow("as its session");
  expect(() => cairn.checkpoints.list({ session: "run", tag: [undefined] })).toThrow("as its tag");
  expect(() => cairn.sessions.list({ parentSession: undefined })).toThrow("as its parentSession");
  expect(() => cairn.sessions.list({ prefix: "" })).toThrow("as its prefix");
  expect(() => cairn.shares.list({ checkpoint: undefined })).toThrow("as its checkpoint");
  await expect(cairn.tokens.create({ scopes: ["read"], session: undefined })).rejects.toThrow("as its session");
  await expect(cairn.sessions.delete(undefined)).rejects.toThrow("not a valid name");
});

test("a misspelt guard of load, and a dry run that clear does not have, are refused", async () => {
  const session = new Cairn({ fetch }).session("run");
  await expect(session.load({ traceID: "a" })).rejects.toThrow('no option "traceID"');
  await expect(session.clear({ dryRun: true })).rejects.toThrow('no option "dryRun"');
});

test("a write is not sent if it would ignore a dry run, or an option that was meant to limit a delete", async () => {
  const { sessions, checkpoints, tokens, admin } = clientOf("localhost");
  for (const [call, message] of [
    [() => sessions.delete("run", { dry_run: true }), 'no option "dry_run"'],
    [() => sessions.delete("run", { namespace: "side" }), "deletes every namespace"],
    [() => checkpoints.delete("id", { expectHead: "id" }), 'no option "expectHead"'],
    [() => tokens.revoke("id", { dryrun: true }), 'no option "dryrun"'],
    [() => sessions.put("run", { retention: { maxCount: 1 } }, { dryRun: true }), 'no option "dryRun"'],
    [() => admin.owners.update("id", { retention: { maxAgeSeconds: 1 } }, { dryRun: true }), 'no option "dryRun"'],
    [() => checkpoints.restore("id", { dryRun: true }), 'no option "dryRun"'],
  ]) {
    await expect(call()).rejects.toThrow(message);
  }
});

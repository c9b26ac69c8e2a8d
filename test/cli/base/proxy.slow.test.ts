import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { TLSSocket } from "node:tls";
import { useServer } from "../../harness/server.js";
import { newMachine } from "../harness.js";

const server = useServer();
const PASSWORD = `Basic ${Buffer.from("me:p@ss").toString("base64")}`;

/** A machine whose only way to the server, which it knows as cairn.test, is a proxy on loopback that wants a password. */
async function behindProxy(scheme) {
  const { token, list } = await server.newOwner();
  const machine = newMachine({ CAIRN_URL: `${scheme}://cairn.test`, CAIRN_TOKEN: token, CAIRN_ALLOW_HTTP: "1" });
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(machine.root, name));
  const certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=cairn.test".split(" ");
  execFileSync("openssl", [...certify, "-keyout", key, "-out", cert], { stdio: "ignore" });

  const proxy = createServer((incoming, outgoing) => {
    if (!incoming.socket.encrypted && incoming.headers["proxy-authorization"] !== PASSWORD)
      return void outgoing.writeHead(407).end();
    const { pathname, search } = new URL(incoming.url, server.url);
    const { method, headers } = incoming;
    const forward = (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    incoming.pipe(request(server.url + pathname + search, { method, headers }, forward));
  });
  proxy.on("connect", ({ url, headers }, socket) => {
    socket.on("error", () => {});
    if (url !== "cairn.test:443" || headers["proxy-authorization"] !== PASSWORD)
      return void socket.end("HTTP/1.1 407 No\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    proxy.emit(
      "connection",
      new TLSSocket(socket, { isServer: true, key: readFileSync(key), cert: readFileSync(cert) }),
    );
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close().closeAllConnections());
  const host = `127.0.0.1:${proxy.address().port}`;
  const variable = `${scheme.toUpperCase()}_PROXY`;
  Object.assign(machine.env, { [variable]: `http://me:p%40ss@${host}`, NODE_EXTRA_CA_CERTS: cert });
  return { machine, variable, host, list };
}

test.each(["http", "https"])(
  "commands reach an %s server through the proxy, and say when it refuses",
  async (scheme) => {
    const { machine, variable, host } = await behindProxy(scheme);
    expect(await machine.json(["doctor"])).toMatchObject({ ok: true });
    const refused = await machine.run(["usage"], { env: { [variable]: host } });
    expect([refused.code, refused.stderr]).toEqual([6, expect.stringContaining("The proxy wants a user")]);
  },
);

test("a hook's checkpoint goes through the proxy", async () => {
  const { machine, list } = await behindProxy("https");
  const cwd = machine.folder("project");
  const transcript_path = join(machine.root, "transcript.jsonl");
  writeFileSync(
    transcript_path,
    `${JSON.stringify({ type: "user", uuid: "1", message: { role: "user", content: "Hi" } })}\n`,
  );
  const event = { hook_event_name: "Stop", session_id: "0b1f6c1e-0000-4000-8000-000000000001", transcript_path, cwd };
  await machine.ok(["hook", "claude"], { cwd, input: JSON.stringify(event) });
  await expect.poll(() => list("/v1/checkpoints"), { timeout: 30_000 }).toHaveLength(1);
});

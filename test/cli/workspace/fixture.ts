import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { Cairn } from "../../../src/client/index.js";
import { useServer } from "../../harness/server.js";
import { newMachine } from "../harness.js";
import { git, repository } from "./files.js";

type Before = (route: string) => number | undefined | Promise<undefined>;

/** Stands between the CLI and the real Worker. It counts bodies, and `before` can act on a request or refuse it. */
async function relay(target: string) {
  const wire = { url: "", up: 0, down: 0, before: undefined as Before | undefined };
  const server = createServer(async (incoming, outgoing) => {
    const status = await wire.before?.(`${incoming.method} ${incoming.url}`);
    if (status) return void incoming.resume().on("end", () => outgoing.writeHead(status).end());
    const forwarded = request(
      new URL(incoming.url ?? "", target),
      { method: incoming.method, headers: incoming.headers },
      (answer) => {
        outgoing.writeHead(answer.statusCode ?? 502, answer.headers);
        answer.on("data", (chunk) => (wire.down += chunk.length)).pipe(outgoing);
      },
    );
    forwarded.on("error", () => outgoing.destroy());
    incoming.on("data", (chunk) => (wire.up += chunk.length)).pipe(forwarded);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  wire.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return wire;
}

/** Starts the Worker for a test file. What it returns gives a test an owner, a machine and the session `run`. */
export function useWorkspaces() {
  const server = useServer();
  return async () => {
    // Removing the last test's files blocks the event loop, which must notice the connections that closed meanwhile.
    await sleep(10);
    const { token } = await server.newOwner();
    const wire = await relay(server.url);
    const another = () => newMachine({ CAIRN_URL: wire.url, CAIRN_TOKEN: token, CAIRN_SESSION: "run" });
    const machine = another();
    const save = (folder: string, ...flags: string[]) => machine.json(["save", "--workspace", folder, ...flags]);
    const restore = (id: string, folder: string, ...flags: string[]) =>
      machine.json(["restore", id, "--workspace", folder, ...flags]);
    /** A clone, and the bare remote that it came from. */
    const clone = (files?: Record<string, string>) => {
      const remote = join(machine.root, "remote.git");
      git(machine.root, "clone", "-q", "--bare", repository(machine.folder("seed"), files), remote);
      git(machine.root, "clone", "-q", remote, "work");
      return { remote, work: join(machine.root, "work") };
    };
    return { ...machine, another, wire, save, restore, clone, token, cairn: new Cairn({ url: server.url, token }) };
  };
}

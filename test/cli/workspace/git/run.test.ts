import { once } from "node:events";
import { createServer } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { git } from "../../../../src/cli/workspace/git/run.js";
import { newMachine } from "../../harness.js";

const openPipes = () => process.getActiveResourcesInfo().filter((kind) => kind === "PipeWrap").length;

it("keeps nothing open that would stop the process from ending, once a silent server has had its time", async () => {
  const server = createServer((socket) => sockets.push(socket)).listen(0, "127.0.0.1");
  const sockets = [];
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  await once(server, "listening");
  const before = openPipes();
  const url = `http://127.0.0.1:${server.address().port}/remote.git`;
  const options = { timeoutMs: 500, env: { no_proxy: "*" } };
  await expect(git(newMachine().root, ["ls-remote", url], options)).rejects.toThrow("it took too long");
  await expect.poll(openPipes).toBeLessThanOrEqual(before);
});

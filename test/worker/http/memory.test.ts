import { connect } from "node:net";
import { setTimeout } from "node:timers/promises";
import { useServer } from "../../harness/server.js";

const server = useServer();
const MB = 1_000_000;
const saveOf = (size) => ({ session: "s", parts: { p: { text: "x".repeat(size) } } });

/** Starts a save of 16 MiB, which takes half of the budget, and sends `body` as all or the start of it. */
function startLargeSave({ token }, body = " ".repeat(100_000)) {
  const socket = connect(Number(new URL(server.url).port), "127.0.0.1").on("error", () => {});
  const headers = `Host: x\r\nAuthorization: Bearer ${token}\r\nContent-Length: ${16 << 20}`;
  socket.write(`POST /v1/checkpoints HTTP/1.1\r\n${headers}\r\n\r\n${body}`);
  onTestFinished(() => void socket.destroy());
  return socket;
}

async function stalledSaves(owner, count) {
  await server.calls();
  const sockets = Array.from({ length: count }, () => startLargeSave(owner));
  for (let checks = 0; checks < count; await setTimeout(20)) checks += (await server.calls()).length;
  return sockets;
}

test("a reset connection gives its memory back, whether its request waits for its body or for D1", async () => {
  const owner = await server.newOwner();
  await server.inject({ mode: "pause", name: "insert-checkpoint" });
  const waiting = startLargeSave(owner, JSON.stringify(saveOf(16 * MB)).padEnd(16 << 20));
  await server.paused();
  for (const socket of [waiting, ...(await stalledSaves(owner, 1))]) socket.resetAndDestroy();
  await stalledSaves(owner, 1);
  expect((await owner.send("POST", "/v1/checkpoints", saveOf(6 * MB))).status).toBe(201);
});

test("one owner's stalled saves leave room for another's small one, with or without a length", async () => {
  const [hog, other] = [await server.newOwner(), await server.newOwner()];
  await stalledSaves(hog, 2);
  expect((await other.send("POST", "/v1/checkpoints", saveOf(MB))).status).toBe(201);
  const chunked = new Blob([JSON.stringify(saveOf(MB + 1))]).stream();
  expect((await other.send("POST", "/v1/checkpoints", chunked)).status).toBe(201);
});

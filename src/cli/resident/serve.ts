// The resident's side of `exchange.ts`.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { replaceFile } from "../base/files.js";
import { prepareSpareShells } from "../base/spare-shells.js";
import { type Card, cardsFolder, readCard, startTimeOf } from "./card.js";
import { describeSurroundings, type Printout, READY, type Request } from "./exchange.js";
import { idleLimitMs } from "./start.js";

const CHECK_EVERY_MS = 1000;
/** Starting a process slows a hook that is about to exit, so the resident lets it have this long first. */
const HOOK_EXIT_MS = 10;

type Answer = (input: string) => Promise<{
  printout: Printout;
  /** Is called once the hook has been given the printout. */
  afterwards?: () => void;
  isLast: boolean;
}>;

/**
 * Answers the hooks that run as `cairn ARGS`, one at a time. The process ends after the conversation's last hook, when it
 * has been idle for long, or when its card is removed or replaced.
 */
export async function serveHooks(cardName: string, args: string[], answer: Answer): Promise<void> {
  const surroundings = describeSurroundings(args);
  const { pid } = process;
  const card: Card = { address: `cairn-${randomUUID()}`, key: randomUUID(), pid, startTime: startTimeOf(pid) };
  let turns = Promise.resolve();
  let waiting = 0;
  let activeAt = performance.now();

  function giveTurn(socket: Socket): void {
    waiting++;
    turns = turns.then(async () => {
      await serveHook(socket, surroundings, answer);
      waiting--;
      activeAt = performance.now();
    });
  }
  const server = createServer((socket) => {
    socket.setEncoding("utf8").on("error", () => {});
    socket.once("data", (key: string) => (key === card.key ? giveTurn(socket) : socket.destroy()));
  });
  await once(server.listen({ path: `\0${card.address}` }), "listening");
  // This displaces an earlier resident of the conversation.
  const path = join(cardsFolder(), cardName);
  await replaceFile(path, JSON.stringify(card));

  const hasCard = (): boolean => readCard(cardName)?.key === card.key;
  process.on("exit", () => hasCard() && rmSync(path, { force: true }));
  setInterval(() => {
    if (waiting === 0 && (!hasCard() || performance.now() - activeAt > idleLimitMs())) end();
  }, CHECK_EVERY_MS);
}

async function serveHook(socket: Socket, surroundings: string, answer: Answer): Promise<void> {
  const request = await readRequest(socket);
  if (!request) return;
  // The hook then does the work itself, and starts a resident that suits it.
  if (request.surroundings !== surroundings) end();
  // Once an agent has killed its hook it goes on changing files, so a snapshot that is under way must not be finished.
  socket.once("close", end);
  process.chdir(request.cwd);
  const { printout, afterwards, isLast } = await answer(request.input);
  // An idle resident must not keep the project's file system from being unmounted.
  process.chdir("/");
  socket.off("close", end).end(JSON.stringify(printout));
  await sleep(HOOK_EXIT_MS);
  afterwards?.();
  if (isLast) end();
  prepareSpareShells();
}

/** Undefined if the hook has stopped waiting. */
function readRequest(socket: Socket): Promise<Request | undefined> {
  return new Promise((resolve) => {
    if (socket.destroyed) return resolve(undefined);
    let line = "";
    socket.on("data", (chunk: string) => {
      line += chunk;
      if (chunk.endsWith("\n")) resolve(JSON.parse(line));
    });
    socket.on("close", () => resolve(undefined)).write(READY);
  });
}

const end = (): never => process.exit(0);

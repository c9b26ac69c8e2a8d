// The resident's side of `exchange.ts`.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Printout } from "../../actions/answer-hook.js";
import { replaceFile } from "../../base/files.js";
import { statusOfProcess } from "../../base/process-status.js";
import { prepareSpareShells } from "../../base/spare-shells.js";
import { type Card, cardsFolder, readCard } from "./card.js";
import { describeSurroundings, READY, type Request } from "./exchange.js";
import { hasRoomFor, idleLimitMs } from "./start.js";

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
 * Answers the hooks that run as `cairn ARGS`. The process ends after an answer that is the last, when it has been idle
 * for long, or when its card is removed or replaced.
 */
export async function serveHooks(cardName: string, args: string[], answer: Answer): Promise<void> {
  const surroundings = describeSurroundings(args);
  /** Hooks are served side by side, and take the conversation's lock as they would in processes of their own. */
  const active = new Set<Request>();
  let activeAt = performance.now();

  async function serveHook(socket: Socket): Promise<void> {
    const request = await readRequest(socket);
    if (!request) return;
    // In both cases the hook does the work itself, and starts a resident that suits it.
    if (request.surroundings !== surroundings) end();
    if ([...active].some(({ cwd }) => cwd !== request.cwd)) return void socket.destroy();
    active.add(request);
    process.chdir(request.cwd);
    await answerOver(socket, request, answer);
    active.delete(request);
    activeAt = performance.now();
    if (active.size > 0) return;
    // An idle resident must not keep the project's file system from being unmounted.
    process.chdir("/");
    prepareSpareShells();
  }

  const hasCard = await listenUnderCard(cardName, serveHook);
  setInterval(() => {
    if (active.size === 0 && (!hasCard() || performance.now() - activeAt > idleLimitMs())) end();
  }, CHECK_EVERY_MS);
}

/** Gives `serveHook` each connection that has the key. Returns a test of whether the card is still this resident's. */
async function listenUnderCard(name: string, serveHook: (socket: Socket) => Promise<void>): Promise<() => boolean> {
  const { pid } = process;
  const { startTime } = statusOfProcess(pid) ?? end();
  const card: Card = { address: `cairn-${randomUUID()}`, key: randomUUID(), pid, startTime };
  const server = createServer((socket) => {
    socket.setEncoding("utf8").on("error", () => {});
    socket.once("data", (key: string) => (key === card.key ? serveHook(socket) : socket.destroy()));
  });
  await once(server.listen({ path: `\0${card.address}` }), "listening");
  // This displaces an earlier resident of the conversation.
  const path = join(cardsFolder(), name);
  await replaceFile(path, JSON.stringify(card));
  const hasCard = (): boolean => readCard(name)?.key === card.key;
  process.on("exit", () => hasCard() && rmSync(path, { force: true }));
  // Others may have started since the hook found room for this one.
  if (!hasRoomFor(name)) end();
  return hasCard;
}

async function answerOver(socket: Socket, { input }: Request, answer: Answer): Promise<void> {
  // Once an agent has killed its hook it goes on changing files, so a snapshot that is under way must not be finished.
  socket.once("close", end);
  const { printout, afterwards = () => {}, isLast } = await answer(input);
  socket.off("close", end).end(JSON.stringify(printout));
  // Another hook may end this process during the pause.
  process.once("exit", afterwards);
  await sleep(HOOK_EXIT_MS);
  process.off("exit", afterwards);
  afterwards();
  if (isLast) end();
}

/** Undefined if the hook has stopped waiting. */
function readRequest(socket: Socket): Promise<Request | undefined> {
  return new Promise((resolve) => {
    let line = "";
    socket.on("data", (chunk: string) => {
      line += chunk;
      if (chunk.endsWith("\n")) resolve(JSON.parse(line));
    });
    socket.on("close", () => resolve(undefined)).write(READY);
  });
}

const end = (): never => process.exit(0);

// The resident's side of `exchange.ts`.
import { once } from "node:events";
import { lutimesSync, renameSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { statIfPresent } from "../base/disk.js";
import { prepareSpareShells } from "../base/spare-shells.js";
import { describeSurroundings, type Printout, READY, type Request, socketsFolder } from "./exchange.js";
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
 * has been idle for long, or when its socket is removed or replaced.
 */
export async function serveHooks(socketName: string, args: string[], answer: Answer): Promise<void> {
  const surroundings = describeSurroundings(args);
  const path = join(socketsFolder(), socketName);
  let turns = Promise.resolve();
  let waiting = 0;
  let activeAt = performance.now();

  const server = createServer((socket) => {
    socket.setEncoding("utf8").on("error", () => {});
    waiting++;
    turns = turns.then(async () => {
      await serveHook(socket, surroundings, answer);
      waiting--;
      activeAt = performance.now();
      if (hasSocket()) lutimesSync(path, new Date(), new Date());
    });
  });
  // The address is relative, because the full path may be too long for one. The rename displaces an earlier resident.
  process.chdir(socketsFolder());
  const newName = `new.${process.pid}`;
  await once(server.listen({ path: newName }), "listening");
  const inode = statIfPresent(newName)?.ino;
  const hasSocket = (): boolean => statIfPresent(path)?.ino === inode;
  renameSync(newName, path);

  process.on("exit", () => hasSocket() && rmSync(path, { force: true }));
  setInterval(() => {
    if (waiting === 0 && (!hasSocket() || performance.now() - activeAt > idleLimitMs())) end();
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

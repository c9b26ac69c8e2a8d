// The hook's side of `exchange.ts`. This file is part of the launcher too.
import { lstatSync, readdirSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { isConversationId } from "../agents/core/event.js";
import { describeSurroundings, type Printout, READY, type Request, socketNameOf, socketsFolder } from "./exchange.js";

/** How long a hook waits for a resident that is busy with other hooks, or has been stopped. */
const READY_WAIT_MS = 2000;

export function mayHaveResident(agent: string): boolean {
  try {
    return readdirSync(socketsFolder()).some((name) => name.startsWith(socketNameOf(agent, "")));
  } catch {
    return false;
  }
}

/** Has the conversation's resident do the work of `cairn ARGS`. Undefined if that fails, for whatever reason. */
export async function askResident(agent: string, args: string[], input: string): Promise<Printout | undefined> {
  try {
    const conversation: unknown = JSON.parse(input).session_id;
    if (!isConversationId(conversation)) return undefined;
    const name = socketNameOf(agent, conversation);
    // The request holds the environment, so it never goes to another user, as it would under `sudo` with that user's home.
    if (lstatSync(join(socketsFolder(), name)).uid !== process.geteuid?.()) return undefined;
    const request: Request = { surroundings: describeSurroundings(args), cwd: process.cwd(), input };
    return JSON.parse(await exchange(connectTo(name), JSON.stringify(request)));
  } catch {
    return undefined;
  }
}

/** Connects from within the socket's folder, because the full path may be too long for an address. */
function connectTo(name: string): Socket {
  const cwd = process.cwd();
  process.chdir(socketsFolder());
  const socket = connect({ path: name }).on("error", () => {});
  process.chdir(cwd);
  return socket;
}

/** Sends the request once the resident is ready, and gives what it writes after that. */
function exchange(socket: Socket, request: string): Promise<string> {
  const timer = setTimeout(() => socket.destroy(), READY_WAIT_MS);
  let received = "";
  socket.setEncoding("utf8").on("data", (chunk) => (received += chunk));
  socket.once("data", () => {
    clearTimeout(timer);
    socket.write(`${request}\n`);
  });
  return new Promise((resolve) => socket.on("close", () => resolve(received.slice(READY.length))));
}

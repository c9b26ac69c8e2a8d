// The hook's side of `exchange.ts`. This file is part of the launcher too.
import { readdirSync } from "node:fs";
import { connect } from "node:net";
import type { Printout } from "../../actions/answer-hook.js";
import { isConversationId } from "../../agents/core/event.js";
import { type Card, cardNameOf, cardsFolder, readCard } from "./card.js";
import { describeSurroundings, READY, type Request } from "./exchange.js";

/** How long a hook waits for a resident that is in a long scan for another hook, or has been stopped. */
const READY_WAIT_MS = 1000;

export function mayHaveResident(agent: string): boolean {
  try {
    return readdirSync(cardsFolder()).some((name) => name.startsWith(cardNameOf(agent, "")));
  } catch {
    return false;
  }
}

/** Has the conversation's resident do the work of `cairn ARGS`. Undefined if that fails, for whatever reason. */
export async function askResident(agent: string, args: string[], input: string): Promise<Printout | undefined> {
  try {
    const conversation: unknown = JSON.parse(input).session_id;
    const card = isConversationId(conversation) && readCard(cardNameOf(agent, conversation));
    if (!card) return undefined;
    const request: Request = { surroundings: describeSurroundings(args), cwd: process.cwd(), input };
    return JSON.parse(await exchange(card, JSON.stringify(request)));
  } catch {
    return undefined;
  }
}

/** Sends the request once the resident is ready, and gives what it writes after that. */
function exchange({ address, key }: Card, request: string): Promise<string> {
  const socket = connect({ path: `\0${address}` }).on("error", () => {});
  socket.write(key);
  const timer = setTimeout(() => socket.destroy(), READY_WAIT_MS);
  let received = "";
  socket.setEncoding("utf8").on("data", (chunk) => (received += chunk));
  socket.once("data", () => {
    clearTimeout(timer);
    socket.write(`${request}\n`);
  });
  return new Promise((resolve) => socket.on("close", () => resolve(received.slice(READY.length))));
}

// The conversations that hooks have run for on this machine, or that were resumed here, and where each one saves.
import { pathWithin } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import type { VolumeFolder } from "../../workspace/capture/capture.js";
import { lastSavedVolume } from "../../workspace/local/last-saved.js";
import type { Queue } from "../queue/queue.js";
import { cachedTokenSession } from "../queue/token-session.js";
import { type Conversation, type Route, volumesOf } from "./conversation.js";

/** The last active comes first. */
export async function knownConversations(queue: Queue): Promise<Conversation[]> {
  const states = await Promise.all(queue.conversations().map((folder) => folder.read<Conversation>("state")));
  return states.filter((state) => state !== undefined).sort((a, b) => b.activeAt - a.activeAt);
}

/**
 * The conversations of the innermost project that contains `folder`. If there is none, those whose volumes contain it,
 * as the top of a repository does for an agent that was started further in.
 */
export function conversationsOfFolder(known: Conversation[], folder: string): Conversation[] {
  const contains = (outer: string): boolean => pathWithin(outer, folder) !== undefined;
  const [project] = known
    .map(({ project }) => project)
    .filter(contains)
    .sort((a, b) => b.length - a.length);
  if (project !== undefined) return known.filter((one) => one.project === project);
  const around = known.filter((one) => volumesIfValid(one).some((volume) => contains(volume.folder)));
  return around.every((one) => one.project === around[0]?.project) ? around : [];
}

/** Options that are not valid are reported by the conversation's own hooks, and must not stop other commands. */
export function volumesIfValid(conversation: Conversation): VolumeFolder[] {
  try {
    return volumesOf(conversation);
  } catch (error) {
    if (error instanceof CliError) return [];
    throw error;
  }
}

/** Whether a hook has run for the conversation. One that was only resumed has no options of the user's yet. */
const hasHooked = ({ route, status, last }: Conversation): boolean => (route ?? status ?? last?.turn) !== undefined;

/** Where the conversation's hooks save. Without a stored route, that is read from its last snapshot. */
export function routeOf(conversation: Conversation): Partial<Route> {
  const { route, last, resumedSession } = conversation;
  if (route) return route;
  if (!hasHooked(conversation) && resumedSession !== undefined) return { session: resumedSession };
  if (!last) return { session: process.env.CAIRN_SESSION || undefined };
  return /^[0-9a-f]{32}$/.test(last.destination) ? { credential: last.destination } : { session: last.destination };
}

/** The session that a conversation saves to, as far as that is known without asking the server. */
export async function sessionOf(conversation: Conversation): Promise<string> {
  const { session, credential } = routeOf(conversation);
  const ofToken = session === undefined && credential ? await cachedTokenSession(credential) : undefined;
  return session ?? ofToken ?? conversation.resumedSession ?? conversation.id;
}

/**
 * The conversation, with the options that a command may capture it by. Until a hook has run for a resumed conversation,
 * nobody has asked for its project to be saved, so only a folder that the resume filled is. Nor has anybody turned redaction off.
 */
export function withCaptureOptions(conversation: Conversation): Conversation {
  const { resumedSession, options } = conversation;
  if (resumedSession === undefined || hasHooked(conversation)) return conversation;
  const filled = volumesIfValid(conversation).flatMap(({ folder }) => {
    const name = lastSavedVolume(folder, resumedSession);
    return name === undefined ? [] : `${name}=${folder}`;
  });
  return { ...conversation, options: { ...options, redact: true, workspace: filled.length > 0 && filled } };
}

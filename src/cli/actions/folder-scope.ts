import { conversationsOfFolder, knownConversations, sessionOf } from "../agents/core/known-conversations.js";
import { Queue } from "../agents/queue/queue.js";
import { readSaves } from "../agents/queue/saves.js";
import { pathWithin, realPath } from "../base/disk.js";
import type { FolderScope } from "../base/refs.js";

/** What a REF is looked up within when it is typed in the current folder. `current` overrides the last active conversation. */
export async function folderScope(url: string, session: string | undefined, current?: string): Promise<FolderScope> {
  const queue = new Queue(url);
  const [known, saves] = await Promise.all([knownConversations(queue), readSaves(queue)]);
  const named = known.find(({ id }) => id === current);
  const folder = named?.project ?? realPath(".");
  const own = conversationsOfFolder(known, folder);
  const ordered = named ? [named, ...own] : own;
  const sessions = await Promise.all(ordered.map(sessionOf));
  const inSession = ordered.filter(
    (one, at) => one === named || sessions[at] === session || one.resumedSession === session,
  );
  const otherFolders = saves
    .flatMap((saved) => (saved.session === session ? saved.volumes.map((volume) => volume.folder) : []))
    .filter((other) => (pathWithin(other, folder) ?? pathWithin(folder, other)) === undefined);
  const conversations = [...new Set(inSession.map(({ id }) => id))];
  return { folder, otherFolders, session: sessions[0], conversations, isOfConversation: named !== undefined };
}

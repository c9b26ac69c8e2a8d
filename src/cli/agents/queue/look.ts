import { dirname } from "node:path";
import { isHomeOrAbove } from "../../base/home.js";
import { type Look, readWorkspaceLook } from "../../workspace/local/look.js";
import type { Entry, Queue } from "./queue.js";

export interface EntryLook extends Look {
  folder: string;
}

/** The look of the folder that an entry comes from, if that was restored only to look at a checkpoint of the session. */
export async function lookOfEntry(queue: Queue, entry: Entry, session: string): Promise<EntryLook | undefined> {
  const folders = entry.snapshot?.captures.map(({ folder }) => folder) ?? [];
  if (folders.length === 0) {
    const state = await queue.conversation(entry.conversation).read<{ project: string }>("state");
    for (let folder = state?.project; folder && !isHomeOrAbove(folder); folder = dirname(folder)) folders.push(folder);
  }
  for (const folder of folders) {
    const look = readWorkspaceLook(folder, session);
    if (look) return { ...look, folder };
  }
  return undefined;
}

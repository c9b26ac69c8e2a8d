import { dirname } from "node:path";
import { knownConversations } from "../agents/core/known-conversations.js";
import { forgetLastSnapshot } from "../agents/core/record.js";
import { findMarkers, removeMarker } from "../agents/queue/markers.js";
import { type Entry, Queue } from "../agents/queue/queue.js";
import { forgetSave, hasLostSave, readSaves } from "../agents/queue/saves.js";
import { describeRefused } from "../agents/queue/send.js";
import { tokenHashOf } from "../agents/queue/token-session.js";
import { connection, serverUrl } from "../base/config.js";
import { realPath, statIfPresent } from "../base/disk.js";
import { checkStateFolder, stateFolder } from "../base/folders.js";
import type { ActionContext } from "./context.js";
import { countCheckpoints, flushConversations } from "./flush-conversations.js";
import { checkOtherFolders } from "./flush-other-folders.js";
import { type Flush, type FlushOptions, FlushReport } from "./flush-report.js";
import { flushSaves } from "./flush-saves.js";

async function startFlush(context: ActionContext, options: FlushOptions): Promise<Flush> {
  const cairn = await context.client();
  const tokenHash = tokenHashOf(await connection(context.selection.url));
  return { context, cairn, queue: new Queue(cairn.url), tokenHash, options, report: new FlushReport() };
}

/**
 * Saves what this machine's conversations and saved folders hold now, and reads it back from the server. The report's
 * `lost` names all that would still be lost with the sandbox. It throws if the server fails.
 */
export async function flushMachine(context: ActionContext, options: FlushOptions): Promise<FlushReport> {
  await checkStateFolder();
  const flush = await startFlush(context, options);
  const { report } = flush;
  await flushConversations(flush);
  await flushSaves(flush);
  for (const queue of Queue.all()) await checkQueue(flush, queue);

  const here = realPath(".");
  await checkOtherFolders(flush, here);
  const own = realPath(stateFolder());
  const markers = findMarkers(here);
  // This home's markers go once its work is safe, even if another's remain. Otherwise two homes would wait for each other.
  const isOwnSafe = report.lost.size === 0 && !options.dryRun && !options.thisToken;
  for (const marker of markers) {
    if (marker.stateFolder === own) {
      if (isOwnSafe) removeMarker(marker);
    } else if (mayExist(marker.stateFolder)) {
      const advice = `Run \`cairn flush\` with XDG_STATE_HOME=${dirname(marker.stateFolder)}`;
      report.lost.add(`Hooks in ${marker.project} queue under another home, in ${marker.stateFolder}. ${advice}`);
    } else
      context.reporter.warn(`Hooks in ${marker.project} queued in ${marker.stateFolder}, which is not on this machine`);
  }
  if (report.lost.size === 0 && report.verified.size === 0) {
    report.lost.add(`Nothing is known to be saved: ${own} has no record of a checkpoint from a hook or \`cairn save\``);
  }
  return report;
}

/** A folder that cannot be looked at, such as another user's, may well exist. */
function mayExist(folder: string): boolean {
  try {
    return statIfPresent(folder) !== undefined;
  } catch {
    return true;
  }
}

/** Reports what is still in a queue, and what damage has cost it. */
async function checkQueue({ context, options, report, tokenHash, ...flush }: Flush, queue: Queue): Promise<void> {
  const isWanted = ({ credential }: Entry): boolean => !options.thisToken || credential === tokenHash;
  const isSelected = queue.url === flush.queue.url;
  const advice = isSelected ? "" : `. Run \`cairn flush --url ${queue.url}\` with its token`;
  const waiting = (await queue.entries()).filter(isWanted);
  if (waiting.length > 0) report.lost.add(`${countCheckpoints(waiting)} still queued for ${queue.url}${advice}`);
  for (const entry of (await queue.refused()).filter(isWanted)) report.lost.add(describeRefused(entry));

  for (const folder of queue.conversations()) {
    if (await folder.read("state")) continue;
    report.lost.add(
      `The record of a conversation in ${folder.path} is lost, so it cannot be saved until its next hook`,
    );
  }
  for (const { id, project } of await knownConversations(queue)) {
    if (queue.hasDamagedEntry(id) && !statIfPresent(project))
      report.lost.add(`A queued checkpoint of ${project} was damaged, and that folder is no longer there to capture`);
  }
  for (const { volumes } of isSelected ? [] : await readSaves(queue)) {
    for (const { folder } of volumes.filter(({ folder }) => !report.folders.has(folder) && statIfPresent(folder)))
      context.reporter.warn(`${folder} was saved to ${queue.url}, and is not checked${advice}`);
  }
  if (await hasLostSave(queue, [...report.folders]))
    report.lost.add("The record of a `cairn save` is lost. Run that save again");
  for (const line of queue.damaged.report()) context.reporter.warn(line);
}

/** The entries of a queue that the server does not have. */
export const unsentEntries = async (queue: Queue): Promise<Entry[]> => [
  ...(await queue.refused()),
  ...(await queue.entries()),
];

/**
 * Gives up what the selected server's queue holds: its entries, the damaged files, the records of saves, and the
 * markers that other homes left here. Returns the entries.
 */
export async function discardQueue(context: ActionContext, dryRun = false): Promise<Entry[]> {
  const queue = new Queue(await serverUrl(context.selection.url));
  const entries = await unsentEntries(queue);
  if (dryRun) return entries;
  for (const entry of entries) queue.remove(entry);
  // Each conversation remembers its last snapshot, and skips the next if nothing has changed. That snapshot may just
  // have been discarded, so it is forgotten.
  for (const folder of queue.conversations()) {
    if (await folder.read("state")) await forgetLastSnapshot(folder);
    else folder.remove();
  }
  for (const saved of await readSaves(queue)) forgetSave(queue, saved);
  findMarkers(realPath(".")).forEach(removeMarker);
  queue.damaged.clear();
  return entries;
}

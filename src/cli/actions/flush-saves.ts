// The part of a flush that looks after the folders and files that `cairn save` took.
import { workspacePartNames } from "../../formats/workspace/parts.js";
import { readBack } from "../agents/core/read-back.js";
import { pathsOf, readSaves, type SaveRecord } from "../agents/queue/saves.js";
import { hashOfFile, statIfPresent } from "../base/disk.js";
import { failureOf, undefinedOn } from "../base/errors.js";
import { type Capture, captureWorkspace, releaseCapture } from "../workspace/capture/capture.js";
import { scanRulesOf } from "../workspace/capture/rules.js";
import { readLastSaved } from "../workspace/local/last-saved.js";
import { LocalStore } from "../workspace/local/store.js";
import { ActionContext } from "./context.js";
import { isVisible, OTHER_TOKEN } from "./flush-conversations.js";
import { checkRemotes } from "./flush-remotes.js";
import { type Flush, withRules } from "./flush-report.js";
import { gatherSecrets } from "./redaction.js";
import { saveCheckpoint } from "./save.js";

/** Saves again each folder or file that has changed, or that the server cannot give back, unless a hook saves it. */
export async function flushSaves(flush: Flush): Promise<void> {
  const { queue, tokenHash, options, report } = flush;
  for (const saved of await readSaves(queue)) {
    const volumes = saved.volumes
      .filter(({ folder }) => !report.folders.has(folder) && statIfPresent(folder))
      .map((volume) => ({ ...volume, rules: withRules(volume.rules ?? saved.options, options) }));
    const files = saved.files.filter(({ path }) => statIfPresent(path)?.isFile());
    const paths = pathsOf({ volumes, files }).join(", ");
    const isOwn = saved.credential === tokenHash;
    if (paths === "" || (options.thisToken && !isOwn)) continue;
    if (!isOwn && !(await isVisible(flush, saved.checkpoint))) {
      report.lost.add(`${paths} ${OTHER_TOKEN}`);
      continue;
    }
    const fault = await flushSave(flush, { ...saved, volumes, files });
    if (fault) report.lost.add(`${paths} is not safe: ${fault}`);
  }
}

/** Returns the reason why the folders and files are not safe, if there is one. */
async function flushSave(flush: Flush, saved: SaveRecord): Promise<string | undefined> {
  const { context, cairn, options, report } = flush;
  const { session, volumes, files } = saved;
  const part = files.map(({ name, path }): [string, string] => [name, path]);
  const captures: Capture[] = [];
  try {
    const secrets = gatherSecrets(
      volumes.map(({ folder }) => folder),
      part,
    );
    for (const { rules, ...volume } of volumes) {
      await checkRemotes(report, volume.folder);
      captures.push(await captureWorkspace(volume, { ...scanRulesOf(rules ?? {}), secrets }));
    }
    for (const capture of captures) await report.addCapture(capture);
  } catch (error) {
    return failureOf(error).message;
  } finally {
    captures.forEach(releaseCapture);
  }

  const check = async (id: string, captured: { name: string; digest: string }[]): Promise<string | undefined> => {
    const checkpoint = await undefinedOn(cairn.checkpoints.get(id), "NOT_FOUND");
    const fault = await readBack(cairn, {
      checkpoint: id,
      parts: Object.fromEntries(files.map(({ name }) => [name, checkpoint?.parts[name]?.sha256])),
      volumes: Object.fromEntries(captured.map(({ name, digest }) => [name, digest])),
    });
    if (!fault) report.verified.add(id);
    return fault;
  };
  const hasChanged =
    captures.some(({ digest }, at) => digest !== volumes[at]?.digest) ||
    files.some(({ path, sha256 }) => hashOfFile(path, statIfPresent(path)?.size ?? 0) !== sha256);
  const fault = hasChanged ? "it has changes to save" : await check(saved.checkpoint, volumes);
  if (!fault || options.dryRun) return fault;

  // What a restore has since put into a folder is another session's work, and must not be saved to this one.
  const lastSaved = volumes.map(({ folder }) => readLastSaved(new LocalStore(folder)));
  const other = lastSaved.find((one) => one && one.session !== session);
  if (other) {
    const isAsRestored = captures.every(({ digest }, at) => digest === lastSaved[at]?.index);
    return isAsRestored ? undefined : `it has changed since it was restored from ${other.session}. Run \`cairn save\``;
  }
  // The head is moved only from where these folders left it, so that a replaced sandbox does not take it back.
  const head = await undefinedOn(cairn.sessions.latest(session), "NOT_FOUND");
  const holdsFolders = volumes.every(
    ({ name }, at) => head?.parts[workspacePartNames(name).index]?.sha256 === lastSaved[at]?.index,
  );
  const onSideBranch = head !== undefined && head.id !== saved.checkpoint && !(volumes.length > 0 && holdsFolders);
  const parent = onSideBranch && (await isVisible(flush, saved.checkpoint)) ? saved.checkpoint : undefined;
  const result = await saveCheckpoint(new ActionContext({ ...context.selection, session }, context.reporter), {
    ...saved.options,
    workspace: volumes,
    part,
    metadata: { trigger: "flush" },
    parent,
    replace: onSideBranch && parent === undefined,
    keepHead: onSideBranch,
    whole: !hasChanged,
  });
  if (!result.checkpoint) return fault;
  report.sent.push({ checkpoint: result.checkpoint, onSideBranch });
  return check(result.checkpoint.id, result.captures);
}

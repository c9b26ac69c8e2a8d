// A subagent's rollout lies among those of all conversations. So it is saved from, and restored to, a folder of copies.
import { copyFileSync, mkdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { asObject } from "../../../formats/text/json-values.js";
import { codexFolder } from "../../base/agent-folders.js";
import { namesIn, statIfPresent } from "../../base/disk.js";
import { replaceFile } from "../../base/files.js";
import type { AgentCompanions } from "../core/agent.js";
import { firstRecordOf } from "../core/lines.js";
import { allRollouts, findRollout, readRollout, rolloutPath } from "./rollouts.js";

const SUBFOLDER = "subagents";
const ROLLOUT_NAME = /^rollout-\d{4}-\d\d-\d\dT[\d-]{8}-([\w-]+)\.jsonl$/;

const folderOf = (id: string): string => join(codexFolder(), "cairn", id);

export const SUBAGENTS: AgentCompanions = {
  folder: (_, id) => folderOf(id),
  subfolders: () => [SUBFOLDER],

  async gather(_, id) {
    for (const path of allRollouts()) {
      // Codex's ids sort by time, and a subagent is younger than its conversation.
      if ((ROLLOUT_NAME.exec(basename(path))?.[1] ?? "") <= id) continue;
      const copy = join(folderOf(id), SUBFOLDER, basename(path));
      const stats = statIfPresent(path);
      if (!stats || stats.mtimeMs < (statIfPresent(copy)?.mtimeMs ?? 0)) continue;
      const header = asObject(firstRecordOf(path).payload);
      if (header.session_id === id && header.id !== id) await replaceFile(copy, readRollout(path, stats.size));
    }
  },
};

/** Puts each restored subagent where Codex looks for it, unless Codex has it already. */
export function placeSubagents(id: string): void {
  const folder = join(folderOf(id), SUBFOLDER);
  for (const name of namesIn(folder)) {
    const subagent = ROLLOUT_NAME.exec(name)?.[1];
    if (subagent === undefined || findRollout(subagent)) continue;
    mkdirSync(dirname(rolloutPath(name)), { recursive: true });
    copyFileSync(join(folder, name), rolloutPath(name));
  }
}

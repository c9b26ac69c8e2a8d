import { readFileSync } from "node:fs";
import { join } from "node:path";
import { realPath } from "../../base/disk.js";
import { claudeConfigFolder } from "../../base/folders.js";

/**
 * Whether the hooks that run in `project` were installed for all of the user's folders, and not for this one. The
 * settings files tell, because the hooks' command is the same in both cases.
 */
export function areHooksUserWide(project: string): boolean {
  const [own, users] = [realPath(join(project, ".claude")), realPath(claudeConfigFolder())];
  return hasHooks(users) && (own === users || !hasHooks(own));
}

function hasHooks(folder: string): boolean {
  return ["settings.json", "settings.local.json"].some((name) => {
    try {
      return /\bhook\W+claude\b/.test(readFileSync(join(folder, name), "utf8"));
    } catch {
      return false;
    }
  });
}

import { existsSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { geminiFolder } from "../../base/agent-folders.js";
import { namesIn } from "../../base/disk.js";
import type { AgentResume } from "../core/agent.js";
import { readTextIfPresent } from "../core/install.js";
import { firstRecordOf } from "../core/lines.js";
import { keepToolResults, pathRewriter } from "./companions.js";

/** The file in a project's folder that holds the project's path. Gemini CLI finds the folder by it. */
const OWNER_FILE = ".project_root";

export const RESUME: AgentResume = {
  transcriptPath({ id, project }) {
    const chats = join(folderFor(project), "chats");
    const ending = `-${id.slice(0, 8)}.jsonl`;
    const present = namesIn(chats).find(
      (name) => name.endsWith(ending) && firstRecordOf(join(chats, name)).sessionId === id,
    );
    return join(chats, present ?? `session-${new Date().toISOString().slice(0, 16).replace(":", "-")}${ending}`);
  },

  rewriter: ({ id }, transcript) => pathRewriter(transcript, id),
  async register({ id, project }, transcript) {
    writeFileSync(join(dirname(dirname(transcript)), OWNER_FILE), project);
    keepToolResults(transcript, id);
  },

  variables: (): Record<string, string> =>
    process.env.GEMINI_CLI_HOME ? { GEMINI_CLI_HOME: dirname(geminiFolder()) } : {},
  command: ({ id }) => ["gemini", "--resume", id],
};

/** The folder in which Gemini CLI keeps a project's conversations, or else a free one that is named after the project. */
function folderFor(project: string): string {
  // `history` has a folder of the same name for each project, and is still there if `tmp` was cleared.
  const [temporary, history] = [join(geminiFolder(), "tmp"), join(geminiFolder(), "history")];
  for (const parent of [temporary, history]) {
    const own = namesIn(parent).find((name) => readTextIfPresent(join(parent, name, OWNER_FILE))?.trim() === project);
    if (own) return join(temporary, own);
  }
  const plain = (
    basename(project)
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? ["project"]
  ).join("-");
  for (let count = 0; ; count++) {
    const name = count === 0 ? plain : `${plain}-${count}`;
    if (![temporary, history].some((parent) => existsSync(join(parent, name, OWNER_FILE))))
      return join(temporary, name);
  }
}

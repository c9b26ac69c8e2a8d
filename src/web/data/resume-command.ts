import { type Checkpoint, isWorkspacePart, workspaceVolumes } from "../../client/index.js";
import { shellWord } from "../../formats/text/shell.js";

export function isAgentConversation({ metadata, parts }: Pick<Checkpoint, "metadata" | "parts">): boolean {
  return typeof metadata.agentSessionId === "string" && Object.hasOwn(parts, "history");
}

/**
 * The CLI command that continues from a checkpoint. Resuming takes over the session, so without `canWrite` it only
 * restores.
 *
 * A restore deletes the files in its folder that the checkpoint does not have, and the command may be pasted into a
 * shell in any folder. So it restores into new folders, named after the checkpoint's id. Stored names are quoted for
 * the shell, and are never used as paths.
 */
export function resumeCommand(checkpoint: Pick<Checkpoint, "id" | "metadata" | "parts">, canWrite = true): string {
  const { id, parts } = checkpoint;
  const resumes = canWrite && isAgentConversation(checkpoint);
  const shortId = id.slice(0, 6);
  const volumes = workspaceVolumes(checkpoint);
  const words = ["cairn", resumes ? "resume" : "restore", id];
  if (volumes.length === 1) words.push("--workspace", `files-${shortId}`);
  else {
    // A volume whose name has `/` or `=` is left out. In `--workspace=NAME=DIR`, the CLI would read such a name as part
    // of the folder.
    const nameable = volumes.filter((name) => /^[^/=]+$/.test(name));
    words.push(...nameable.map((name, index) => `--workspace=${name}=files-${shortId}-${index + 1}`));
  }
  if (!resumes && Object.keys(parts).some((name) => !isWorkspacePart(checkpoint, name))) {
    words.push("--out", `parts-${shortId}`);
  }
  return words.map(shellWord).join(" ");
}

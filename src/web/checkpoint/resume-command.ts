import { type Checkpoint, isWorkspacePart, workspaceVolumes } from "../../client/index.js";
import { shellWord } from "../../formats/text/shell.js";

/**
 * The CLI line that carries on from a checkpoint. It may be pasted anywhere, and a restore removes what the checkpoint
 * lacks, so its folders are named after the checkpoint. Stored names are quoted, and none becomes a path.
 */
export function resumeLine(checkpoint: Pick<Checkpoint, "id" | "metadata" | "parts">): string {
  const { id, metadata, parts } = checkpoint;
  const isAgent = typeof metadata.agentSessionId === "string" && Object.hasOwn(parts, "history");
  const mark = id.slice(0, 6);
  const volumes = workspaceVolumes(checkpoint);
  const words = ["cairn", isAgent ? "resume" : "restore", id];
  if (volumes.length === 1) words.push("--workspace", `files-${mark}`);
  else {
    // In NAME=DIR, the CLI would take any other name for part of the folder.
    const nameable = volumes.filter((name) => /^[^/=]+$/.test(name));
    words.push(...nameable.map((name, index) => `--workspace=${name}=files-${mark}-${index + 1}`));
  }
  if (!isAgent && Object.keys(parts).some((name) => !isWorkspacePart(checkpoint, name))) {
    words.push("--out", `parts-${mark}`);
  }
  return words.map(shellWord).join(" ");
}

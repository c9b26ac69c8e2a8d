import { type Checkpoint, isWorkspacePart, workspaceVolumes } from "../../client/index.js";
import { shellWord } from "../../client/shell.js";

/** The CLI line that carries on from a checkpoint. Names are stored text, so each is quoted and none becomes a path. */
export function resumeLine(checkpoint: Pick<Checkpoint, "id" | "metadata" | "parts">): string {
  const isAgent = typeof checkpoint.metadata.agentSessionId === "string";
  const volumes = workspaceVolumes(checkpoint);
  const words = ["cairn", isAgent ? "resume" : "restore", checkpoint.id];
  if (volumes.length > 1) words.push(...volumes.map((name, index) => `--workspace=${name}=workspace-${index + 1}`));
  if (!isAgent && volumes.length === 1) words.push("--workspace", "workspace");
  if (!isAgent && Object.keys(checkpoint.parts).some((name) => !isWorkspacePart(checkpoint, name))) {
    words.push("--out", "parts");
  }
  return words.map(shellWord).join(" ");
}

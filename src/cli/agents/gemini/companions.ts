import { cpSync } from "node:fs";
import { dirname, join } from "node:path";
import { statIfPresent } from "../../base/disk.js";
import type { AgentCompanions } from "../core/agent.js";

/** Where Gemini CLI puts long tool results. It deletes this folder whenever it resumes the conversation. */
const ownResults = (id: string): string => `tool-outputs/session-${id}`;
/** Where the restored results are kept instead. */
const keptResults = (id: string): string => `tool-outputs/resumed-${id}`;

/** The folder of the project that a transcript belongs to. The transcript lies in its `chats/`. */
const projectFolderOf = (transcript: string): string => dirname(dirname(transcript));

export const COMPANIONS: AgentCompanions = {
  folder: projectFolderOf,
  // Subagents' transcripts lie in the first.
  subfolders: (id) => [`chats/${id}`, ownResults(id), keptResults(id)],
};

/** Puts the restored tool results where they will last. */
export function keepToolResults(transcript: string, id: string): void {
  const own = join(projectFolderOf(transcript), ownResults(id));
  if (statIfPresent(own)) cpSync(own, join(projectFolderOf(transcript), keptResults(id)), { recursive: true });
}

/** Makes the function that changes a line's paths of tool results to where `keepToolResults` puts those. */
export function pathRewriter(transcript: string, id: string): (line: string) => string {
  const announced = new RegExp(String.raw`(?<=: )/[^"\\:]*/tool-outputs/(?:session|resumed)-${id}(?=/)`, "g");
  const kept = JSON.stringify(join(projectFolderOf(transcript), keptResults(id))).slice(1, -1);
  return (line) => line.replace(announced, () => kept);
}

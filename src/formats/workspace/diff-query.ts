import type { Checkpoint } from "../../protocol/checkpoints.js";
import { isWorkspacePart } from "./parts.js";

/** More names than this would make the request's address too long. */
const MOST_NAMED_PARTS = 20;

/** Whether a part belongs to a workspace on either side of a comparison. */
export function holdsFiles(sides: Pick<Checkpoint, "parts">[], name: string): boolean {
  return sides.some((side) => isWorkspacePart(side, name));
}

/**
 * Builds a diff query that asks for detail only on the parts that do not belong to a workspace. The caller compares
 * workspaces file by file instead, from their indexes.
 */
export function withoutWorkspaces(
  sides: Pick<Checkpoint, "parts">[],
  limit: number | undefined,
): { part?: string[]; limit?: number } {
  const all = [...new Set(sides.flatMap(({ parts }) => Object.keys(parts)))];
  const others = all.filter((name) => !holdsFiles(sides, name));
  if (others.length === all.length || others.length > MOST_NAMED_PARTS) return { limit };
  // A query cannot carry an empty list, and without one the server gives detail on every part.
  return others.length > 0 ? { part: others, limit } : { limit: 0 };
}

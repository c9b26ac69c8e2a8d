import type { Checkpoint } from "../../protocol/checkpoints.js";
import { isWorkspacePart } from "./parts.js";

/** More names than this would make the request's address too long. */
const MOST_NAMED_PARTS = 20;

/** Whether a part belongs to a workspace on either side of a comparison. */
export function holdsFiles(sides: Pick<Checkpoint, "parts">[], name: string): boolean {
  return sides.some((side) => isWorkspacePart(side, name));
}

/** Asks for detail on the parts that hold no workspace. Those that do are compared by their indexes instead. */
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

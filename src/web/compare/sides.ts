import type { CheckpointContents } from "../data/contents.js";

/** One of the two checkpoints that are being compared. */
export interface Side {
  contents: CheckpointContents;
  label: string;
}

export interface Sides {
  from: Side;
  to: Side;
}

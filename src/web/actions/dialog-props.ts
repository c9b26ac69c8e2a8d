import type { Checkpoint } from "../../client/index.js";
import type { Steps } from "../data/steps.js";
import type { Timeline } from "../data/timeline.js";
import type { SessionAddress } from "../lib/address.js";

export interface CheckpointDialogProps {
  checkpoint: Checkpoint;
  timeline: Timeline;
  steps: Steps;
  address: SessionAddress;
  onClose(): void;
}

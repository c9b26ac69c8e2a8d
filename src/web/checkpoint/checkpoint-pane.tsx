import type { VNode } from "preact";
import { type Checkpoint, isCairnError } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { oneLine } from "../../formats/text/one-line.js";
import { CheckpointActions } from "../actions/checkpoint-actions.js";
import { Compare } from "../compare/compare.js";
import { useAccount } from "../data/account.js";
import { contentsOf, type Parent } from "../data/contents.js";
import { errorSummary } from "../data/reported-errors.js";
import type { Timeline } from "../data/timeline.js";
import { hrefOf, type SessionAddress } from "../lib/address.js";
import { legible } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { Marks, titleOf } from "../ui/checkpoint-labels.js";
import { CopyLine } from "../ui/copy-line.js";
import { Loaded } from "../ui/load-states.js";
import { When } from "../ui/relative-time.js";
import { SessionLink } from "../ui/session-link.js";
import { Details } from "./details.js";
import { resumeLine } from "./resume-command.js";
import { Tabs } from "./tabs.js";

const MOST_FORKS_NAMED = 5;

interface PaneProps {
  checkpoint: Checkpoint;
  /** Looks among the checkpoints that are loaded. */
  find(id: string | null): Checkpoint | undefined;
  timeline: Timeline;
  address: SessionAddress;
}

export function CheckpointPane({ checkpoint, find, timeline, address: given }: PaneProps): VNode {
  const { cairn } = useAccount();
  const address = { ...given, at: checkpoint.id };
  const { session, forks } = timeline.data;
  const listed = checkpoint.parent === null ? null : find(checkpoint.parent);
  const fetched = useLoad(listed === undefined ? `${checkpoint.parent}` : "", async (signal) => {
    if (listed !== undefined || checkpoint.parent === null) return null;
    return cairn.checkpoints.get(checkpoint.parent, {}, { signal }).catch((error: unknown) => {
      if (isCairnError(error, "NOT_FOUND")) return null;
      throw error;
    });
  });
  const parent = listed === undefined ? fetched.value : listed;
  const baseline: Parent = parent ? contentsOf(cairn, parent) : checkpoint.parent === null ? "none" : "unknown";
  const ownForks = forks.filter((fork) => fork.forkedFrom?.checkpoint === checkpoint.id);
  const errors = errorSummary(checkpoint.metadata);

  if (address.from) return <Compare checkpoint={checkpoint} from={address.from} address={address} />;
  return (
    <>
      <div class="checkpoint-head">
        <div class="head-line">
          <div class="checkpoint-title">
            <h2>
              <span class="sequence">#{checkpoint.sequence}</span> {titleOf(checkpoint)}
            </h2>
            <Marks checkpoint={checkpoint} isHead={checkpoint.id === session.head} />
          </div>
          <CheckpointActions
            checkpoint={checkpoint}
            parent={parent ?? undefined}
            timeline={timeline}
            address={address}
          />
        </div>
        <div class="head-line">
          <div class="facts">
            <When time={checkpoint.createdAt} />
            <span>{formatBytes(checkpoint.size)}</span>
            {parent && (
              <span>
                follows <a href={hrefOf({ ...address, session: parent.session, at: parent.id })}>#{parent.sequence}</a>
              </span>
            )}
            {parent === null && checkpoint.parent !== null && <span>its parent is gone</span>}
            {checkpoint.expiresAt && (
              <span>
                expires <When time={checkpoint.expiresAt} />
              </span>
            )}
            {ownForks.slice(0, MOST_FORKS_NAMED).map((fork) => (
              <span key={fork.id}>
                forked as <SessionLink session={fork.id} />
              </span>
            ))}
            {ownForks.length > MOST_FORKS_NAMED && <span>and {ownForks.length - MOST_FORKS_NAMED} more</span>}
          </div>
          <CopyLine text={resumeLine(checkpoint)} what="command that resumes here" />
        </div>
        {errors && <p class="error">Errors in this step: {errors}</p>}
        {checkpoint.notes && <p class="notes">{legible(oneLine(checkpoint.notes, 300))}</p>}
      </div>
      <Loaded load={{ ...fetched, value: parent }} what="the checkpoint">
        {() => (
          <Tabs
            contents={contentsOf(cairn, checkpoint)}
            parent={baseline}
            address={address}
            details={<Details checkpoint={checkpoint} />}
          />
        )}
      </Loaded>
    </>
  );
}
